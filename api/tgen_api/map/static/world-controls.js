// The controls that choose a world: its profile, seed and options.

import { byId, element } from "./dom.js";
import { fillField, markField, onSubmit } from "./forms.js";
import { startOf } from "./link.js";
import { showError } from "./messages.js";
import { WORLD_KEYS } from "./view.js";
import { nameOf, optionsOf, parseOption, parseSeed } from "./worlds.js";

export function bindWorld({ view }) {
  bindProfile(view);
  bindFields(view);
  view.watch(WORLD_KEYS, () => {
    const name = nameOf(view.world);
    byId("summary").textContent = name;
    document.title = `${name} – tgen map`;
  });
}

function bindProfile(view) {
  const { profiles } = view.catalogue;
  const choice = byId("profile");
  choice.append(...profiles.map(({ name }) => new Option(name, name)));
  choice.onchange = () => {
    const profile = profiles[choice.selectedIndex];
    const world = { profile, seed: carrySeed(view, profile), options: optionsOf(profile) };
    view.set({ ...world, ...startOf(profile), chunk: null, mark: null });
  };
  view.watch(["profile"], () => {
    choice.value = view.profile.name;
    byId("description").textContent = view.profile.description;
  });
}

/** The server's default stays its default, though -1 has another spelling in each width. */
function carrySeed(view, profile) {
  const usual = String(profile.default_seed);
  if (view.seed === String(view.profile.default_seed)) return usual;
  try {
    return parseSeed(view.seed, profile);
  } catch {
    showError(
      new Error(`The seed ${view.seed} is too wide for ${profile.name}, so it is ${usual}.`),
    );
    return usual;
  }
}

function bindFields(view) {
  const [form, seed] = [byId("world"), byId("seed")];
  const fields = new Map();
  const fill = () => {
    fillField(seed, view.seed);
    for (const [{ name }, field] of fields) fillField(field, view.options[name]);
  };
  view.watch(["profile"], () => {
    fields.clear();
    const labels = view.profile.options.map((option) => {
      fields.set(option, createField(option));
      const about = element("span", { className: "quiet" }, option.description);
      return element("label", {}, option.name, fields.get(option), about);
    });
    byId("options").replaceChildren(...labels);
    // Twenty digits need the whole row.
    form.classList.toggle("wide-seed", view.profile.seed_bits === 64);
  });
  view.watch(["profile", "seed", "options"], fill);

  // The right fields are applied. A wrong one keeps its text, and is marked.
  onSubmit(form, () => {
    const wrong = [];
    const read = (field, parse, present) => {
      try {
        return parse(field.value);
      } catch (error) {
        wrong.push({ field, text: field.value, error });
        return present;
      }
    };
    const readOption = ([option, field]) => [
      option.name,
      read(field, (text) => parseOption(text, option), view.options[option.name]),
    ];
    view.set({
      seed: read(seed, (text) => parseSeed(text, view.profile), view.seed),
      options: Object.fromEntries([...fields].map(readOption)),
    });
    fill();
    for (const { field, text, error } of wrong) {
      field.value = text;
      markField(field, error.message);
    }
    if (wrong.length) throw new Error(wrong.map(({ error }) => error.message).join(" "));
  });
  form.onchange = ({ target }) => target !== byId("profile") && form.requestSubmit();
  form.addEventListener("keydown", ({ key }) => key === "Escape" && fill());
}

function createField({ choices, min, max }) {
  if (choices) return element("select", {}, ...choices.map((name) => new Option(name, name)));
  return element("input", { autocomplete: "off", placeholder: `${min} to ${max}` });
}
