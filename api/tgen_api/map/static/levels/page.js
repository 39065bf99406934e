// The page for a level. It keeps the world's controls, and drops all that only terrain has.

import { bindCards } from "../cards.js";
import { byId, element } from "../dom.js";
import { showError } from "../messages.js";
import { connection, requestJson } from "../requests.js";
import { bindWorld } from "../world-controls.js";
import { fieldsOf, nameOf, queryOf } from "../worlds.js";
import { LevelMap } from "./map.js";
import { createPanel } from "./panel.js";
import { bindSearch } from "./search.js";
import { LevelView } from "./view.js";

export async function showLevels({ catalogue }) {
  await addStyles();
  const unlock = byId("unlock");
  clearTerrain();
  const view = new LevelView(catalogue);
  const map = new LevelMap((changes) => view.goTo(changes));
  const urlOf = (path, more) => `${path}?${queryOf({ ...fieldsOf(view.world), ...more })}`;
  const panel = createPanel(view, map, urlOf);
  bindWorld({ view });
  bindCards({ map: map.leaflet });
  bindSearch(view, unlock);

  let asking = new AbortController();
  async function load() {
    asking.abort();
    const { signal } = (asking = new AbortController());
    byId("map").ariaBusy = "true";
    try {
      const picture = element("img", {
        src: urlOf("v1/chunks/0/0.png", { layer: view.layer }),
        alt: "",
      });
      const [level, { markers }, isDrawn] = await Promise.all([
        requestJson(urlOf("v1/chunks/0/0.json"), { signal }),
        requestJson(urlOf("v1/map/level"), { signal }),
        picture.decode().then(
          () => true,
          () => false,
        ),
      ]);
      if (!isDrawn) throw new Error("The level's picture did not load. Load the page again.");
      signal.throwIfAborted();
      map.show(level, markers, picture, nameOf(view.world));
      panel.show(level, markers);
    } catch (error) {
      if (signal.aborted) return;
      // The last level must not stand under this one's name.
      map.clear();
      panel.show(null, []);
      showError(error, { seconds: null, owner: byId("world") });
    }
    byId("map").ariaBusy = "false";
  }
  view.watch(["profile", "seed", "options", "layer"], load);
  connection.onReturn(load);
}

function addStyles() {
  const link = element("link", { rel: "stylesheet", href: "static/levels/level.css" });
  document.head.append(link);
  return new Promise((resolve) => Object.assign(link, { onload: resolve, onerror: resolve }));
}

function clearTerrain() {
  document.body.classList.add("level");
  byId("sections").replaceChildren(element("section", {}, byId("world"), byId("description")));
  byId("zoom").replaceChildren(...["zoom-in", "zoom-out", "home"].map(byId));
  byId("chunk").replaceChildren();
  for (const id of ["compare", "scale"]) byId(id).remove();
  byId("home").ariaLabel = "Fit the level to the window";
  byId("home").querySelector("use").setAttribute("href", "#expand");
  byId("map").ariaLabel = "Level. Arrow keys pan, and plus and minus zoom.";
}
