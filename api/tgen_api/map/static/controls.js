// The controls that choose where to look, and what to draw.

import { isPhone, showControls, viewOfPlace } from "./cards.js";
import { byId, parseNumbers } from "./dom.js";
import { fillField, onSubmit, readField, showChoices } from "./forms.js";
import { CHUNK_ZOOM, contains, describeBounds, middleBlockOf, placeOfBlock } from "./geometry.js";
import { WORLD_KEYS } from "./view.js";
import { fieldsOf, queryOf } from "./worlds.js";

export function bindControls({ source, view }) {
  for (const part of document.querySelectorAll("[data-needs-server]")) part.hidden = !source.live;
  bindGoTo(view);
  bindLayers(view);
  view.watch([...WORLD_KEYS, "x", "y"], () => {
    const block = [view.x, view.y].map((chunks) => Math.floor(chunks * view.profile.chunk_size));
    byId("in-3d").href = `3d?${queryOf(fieldsOf(view.world))}#${block}`;
  });
}

function bindGoTo(view) {
  function parseBlock(text) {
    const { bounds, chunk_size: size } = view.profile;
    const unit = byId("unit").value;
    const place = parseNumbers(text, 2)?.map(Math.floor);
    if (!place) throw new Error(`Give the ${unit} as two numbers: x, y.`);
    const block = unit === "block" ? place : middleBlockOf(place, view.profile);
    if (contains(bounds, ...block.map((index) => Math.floor(index / size)))) return block;
    const range = describeBounds(bounds, unit === "block" ? size : 1);
    throw new Error(`That ${unit} is off the map, where ${range}.`);
  }

  byId("unit").onchange = () => fillField(byId("place"), byId("place").value);
  onSubmit(byId("go"), () => {
    const mark = readField(byId("place"), parseBlock);
    if (isPhone()) showControls(false);
    const zoom = Math.max(view.zoom, CHUNK_ZOOM);
    view.set({ mark, ...viewOfPlace(placeOfBlock(mark, view.profile), zoom) });
  });
}

function bindLayers(view) {
  view.watch(["layer", "profile", "post"], () => {
    const choices = view.layers.map(({ name, label }) => ({ value: name, label: label ?? name }));
    showChoices(byId("layer"), choices, view.layer, (layer) => view.set({ layer }));
  });
  for (const key of ["preview", "grid", "markers"]) {
    byId(key).onchange = () => view.set({ [key]: byId(key).checked });
    view.watch([key], () => (byId(key).checked = view[key]));
  }
}
