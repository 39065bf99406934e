// Forms and buttons: a wrong field stays marked, and nothing happens twice or by accident.

import { element } from "./dom.js";
import { clearNotice, setHint, showError } from "./messages.js";

const DOUBLE_TAP_MS = 400;
const FINGER_PIXELS = 30;
const SLOW_MS = 3000;

/** What `parse` makes of a field's text. If it throws, the field is marked until it is edited. */
export function readField(field, parse) {
  try {
    return parse(field.value);
  } catch (error) {
    markField(field, error.message);
    throw error;
  }
}

export function markField(field, problem) {
  field.ariaInvalid = "true";
  field.title = problem;
  field.addEventListener("input", () => unmark(field), { once: true });
}

export function fillField(field, value) {
  field.value = value;
  unmark(field);
}

function unmark(field) {
  field.ariaInvalid = null;
  field.title = "";
  clearNotice(field.form);
}

/** Give a fieldset a radio button for each of `choices`: a `value`, a `label` and a `title`. */
export function showChoices(group, choices, chosen, choose) {
  const labels = JSON.stringify(choices.map(({ label }) => label));
  // Buttons that stay keep the focus.
  if (group.dataset.labels !== labels) {
    const buttons = choices.map(({ label, title = "" }) => {
      return element(
        "label",
        { title },
        element("input", { type: "radio", name: group.id }),
        label,
      );
    });
    group.replaceChildren(group.querySelector("legend"), ...buttons);
    group.dataset.labels = labels;
  }
  choices.forEach(({ value }, index) => {
    Object.assign(group.elements[index], {
      checked: value === chosen,
      onchange: () => choose(value),
    });
  });
}

export function onSubmit(form, action) {
  const run = oneAtATime(form, action);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    run();
  });
  form.querySelector("button:not([type])")?.addEventListener("click", (event) => {
    if (isSecondClick(event)) event.preventDefault();
  });
}

/** For a button that asks the server for something. */
export function onPress(button, action) {
  const run = oneAtATime(button, action);
  button.onclick = (event) => void (isSecondClick(event) || run());
}

const isSecondClick = ({ detail }) => detail > 1;

/** It is marked busy and not disabled, which would cost it the focus. */
export function oneAtATime(control, action) {
  return async () => {
    if (control.ariaBusy) return;
    clearNotice(control, null);
    let slowTimer;
    try {
      const work = action();
      if (work instanceof Promise) {
        control.ariaBusy = "true";
        const advice = "The server has not answered yet. Still waiting…";
        slowTimer = setTimeout(() => setHint(control, advice), SLOW_MS);
      }
      await work;
    } catch (error) {
      showError(error, { owner: control });
    } finally {
      control.ariaBusy = null;
      clearTimeout(slowTimer);
      setHint(control, null);
    }
  };
}

/**
 * A tap on the map may bring up a card under the finger. Neither the click that follows that tap,
 * nor the second half of a double tap, is meant for the card.
 */
export function ignoreStrayPresses(surface) {
  let tap = null;
  const isStray = ({ target, clientX, clientY }) =>
    tap &&
    !surface.contains(target) &&
    Math.hypot(clientX - tap.clientX, clientY - tap.clientY) < FINGER_PIXELS;

  surface.addEventListener("pointerup", (event) => (tap = event));
  const forgetOldTap = ({ timeStamp }) => {
    if (tap && timeStamp - tap.timeStamp > DOUBLE_TAP_MS) tap = null;
  };
  addEventListener("pointerdown", forgetOldTap, { capture: true });
  addEventListener("keydown", () => (tap = null), { capture: true });
  const swallow = (event) => {
    if (!isStray(event)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  for (const type of ["mousedown", "click"]) addEventListener(type, swallow, { capture: true });
}
