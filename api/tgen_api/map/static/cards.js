// The cards over the map, and the part of the map that they leave free. Messages, the divider
// and whatever the map is asked to show all keep to that part.

import { byId } from "./dom.js";
import { chunkPixels, clamp, zoomRange } from "./geometry.js";

const MARGIN_PIXELS = 32;
/** A card that takes this much of the width is a band along the top or the bottom. */
const BAND_SHARE = 0.7;

export const isPhone = () => matchMedia("(max-width: 720px), (max-height: 500px)").matches;

/** Whether there is room for only one card at a time, as devices.css has it. */
export const isCramped = () => matchMedia("(max-width: 960px)").matches;

export function showControls(open) {
  byId("sections").hidden = !open;
  byId("fold").setAttribute("aria-expanded", open);
}

export function bindCards({ map }) {
  byId("fold").onclick = () => showControls(byId("sections").hidden);
  showControls(!isPhone());
  const observer = new ResizeObserver(() => {
    const { left, right, bottom, width, height } = freeArea();
    for (const [side, pixels] of Object.entries({
      left,
      right: width - right,
      bottom: height - bottom,
    })) {
      document.body.style.setProperty(`--covered-${side}`, `${pixels}px`);
    }
    map.fire("cardschange");
  });
  for (const id of ["map", "controls", "chunk"]) observer.observe(byId(id));
}

/** Its four sides, in pixels from the map's corner, and the whole map's width and height. */
export function freeArea() {
  const { width, height } = byId("map").getBoundingClientRect();
  const free = { left: 0, top: 0, right: width, bottom: height, width, height };
  const [controls, chunk] = ["controls", "chunk"].map((id) => byId(id).getBoundingClientRect());
  if (controls.width > BAND_SHARE * width) free.top = controls.bottom;
  else if (!byId("sections").hidden) free.left = controls.right;
  if (!chunk.width || byId("chunk").classList.contains("large")) return free;
  if (chunk.width > BAND_SHARE * width) free.bottom = chunk.top;
  else free.right = chunk.left;
  return free;
}

export function isFree({ x, y }, margin = 0) {
  const { left, top, right, bottom } = freeArea();
  return left + margin <= x && x <= right - margin && top + margin <= y && y <= bottom - margin;
}

/** The view that has a place in the middle of the map, or of the free part if that is covered. */
export function viewOfPlace(place, zoom) {
  const { width, height } = freeArea();
  const isClear = isFree({ x: width / 2, y: height / 2 }, MARGIN_PIXELS);
  return isClear ? { x: place.lng, y: place.lat, zoom } : centredOn(place, zoom);
}

/** The view that has a rectangle of chunks in the free part, at `mostZoom` or farther out. */
export function viewOfRect([x0, y0, x1, y1], profile, mostZoom) {
  const { left, top, right, bottom } = freeArea();
  const room = (pixels, chunks) => Math.max(pixels - 2 * MARGIN_PIXELS, 1) / chunks;
  const pixels = Math.min(room(right - left, x1 + 1 - x0), room(bottom - top, y1 + 1 - y0));
  const fitting = Math.floor(Math.log2(pixels / chunkPixels(0)));
  const zoom = clamp(Math.min(fitting, mostZoom), ...zoomRange(profile));
  return centredOn({ lng: (x0 + x1 + 1) / 2, lat: (y0 + y1 + 1) / 2 }, zoom);
}

function centredOn({ lng, lat }, zoom) {
  const { left, top, right, bottom, width, height } = freeArea();
  const pixels = chunkPixels(zoom);
  return {
    x: lng - (left + right - width) / 2 / pixels,
    y: lat - (top + bottom - height) / 2 / pixels,
    zoom,
  };
}
