// What the page says over the map: one notice of an error, and one hint.

import { byId } from "./dom.js";

let noticeTimer;
let noticeOwner = null;

/**
 * An error that is `quiet` has been told in another way. `owner` is the form that it is about,
 * unless the error names its own.
 */
export function showError(error, { seconds = error.seconds ?? 10, owner = null } = {}) {
  if (error.name === "AbortError" || error.quiet) return;
  const notice = byId("notice");
  notice.textContent = error.message;
  notice.hidden = false;
  notice.onclick = () => (notice.hidden = true);
  noticeOwner = error.owner ?? owner;
  clearTimeout(noticeTimer);
  if (seconds) noticeTimer = setTimeout(notice.onclick, seconds * 1000);
}

/** Hide the notice if it is about one of `owners`. */
export function clearNotice(...owners) {
  if (owners.includes(noticeOwner)) byId("notice").hidden = true;
}

const hints = new Map();

/** Set a line of advice, or clear it with a falsy text. The newest topic shows. */
export function setHint(topic, text) {
  if (text) hints.set(topic, text);
  else hints.delete(topic);
  const hint = byId("hint");
  const newest = [...hints.values()].at(-1) ?? "";
  if (hint.textContent !== newest) hint.textContent = newest;
  hint.hidden = !newest;
}
