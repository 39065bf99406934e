// The page shows either terrain or a level, and loads again to change from one to the other.

import { byId } from "../dom.js";

/** Whether the link is to a level. Call it before anything else listens for a change of profile. */
export function opensLevel({ profiles }) {
  const isLevel = (name) => {
    return Boolean((profiles.find((each) => each.name === name) ?? profiles[0]).level);
  };
  const linked = (url) => isLevel(new URLSearchParams(new URL(url).hash.slice(1)).get("profile"));
  const shown = linked(location.href);
  const leave = (event, url) => {
    event.stopImmediatePropagation();
    location.replace(url);
    location.reload();
  };
  addEventListener("hashchange", (event) => {
    if (linked(event.newURL) !== shown) leave(event, event.newURL);
  });
  byId("profile").addEventListener("change", (event) => {
    if (isLevel(event.target.value) === shown) return;
    history.pushState(null, "", `#${new URLSearchParams({ profile: event.target.value })}`);
    leave(event, location.href);
  });
  return shown;
}
