// The preview's landmarks as icons, and the choice of which kinds to show.

import { viewOfPlace } from "./cards.js";
import { byId, element } from "./dom.js";
import {
  CHUNK_ZOOM,
  NEAR_ZOOM,
  TILE_PIXELS,
  chunkPixels,
  cornersOf,
  placeOfBlock,
} from "./geometry.js";
import { landmarkIcon } from "./icons.js";
import { TileLayer } from "./tile-layer.js";

// Far out there are too many to draw. Icons then keep apart, and the rest wait for a zoom.
const MOST_IN_A_TILE = 16;
const SPACING_PIXELS = 84;
const LABELLED_ZOOM = NEAR_ZOOM - 1;

const landmarkOfNode = new WeakMap();

/** The landmark that a click of the map is on, if that click means "go there". */
export function clickedLandmark({ originalEvent, target: map }) {
  if (map.getContainer().classList.contains("drawing")) return null;
  const node = originalEvent?.target.closest?.(".landmark.far");
  return node ? landmarkOfNode.get(node) : null;
}

export function showLandmarks(page) {
  const { map, view } = page;
  let layer = null;
  bindKinds(view);
  view.watch(["profile", "seed", "options", "landmarks"], () => {
    layer?.remove();
    layer = view.landmarks.length ? createLayer(page).addTo(map) : null;
  });
  map.on("click", (event) => {
    const landmark = clickedLandmark(event);
    if (!landmark) return;
    const mark = [landmark.x, landmark.y];
    view.set({ mark, ...viewOfPlace(placeOfBlock(mark, view.profile), CHUNK_ZOOM) });
  });
}

function bindKinds(view) {
  const group = byId("landmarks");
  view.watch(["profile"], () => {
    const names = view.profile.preview.landmarks;
    const labels = names.map((value) => {
      const box = element("input", { type: "checkbox", value, ariaLabel: value });
      return element("label", { title: value }, box, landmarkIcon(value));
    });
    group.replaceChildren(group.querySelector("legend"), ...labels);
    group.hidden = !names.length;
    const rows = names.map((name) => element("li", {}, landmarkIcon(name), name));
    byId("landmark-kinds").replaceChildren(...rows);
  });
  group.onchange = () => {
    const chosen = [...group.elements].filter(({ checked }) => checked);
    view.set({ landmarks: chosen.map(({ value }) => value) });
  };
  view.watch(["profile", "landmarks"], () => {
    for (const box of group.elements) box.checked = view.landmarks.includes(box.value);
  });
  view.watch(["profile", "zoom"], () => {
    const isTooFar = view.zoom < view.profile.preview.landmark_zoom;
    group.querySelector("legend").textContent = isTooFar ? "Landmarks: zoom in" : "Landmarks";
  });
}

function createLayer({ view, source, terrain }) {
  const { profile, landmarks: kinds } = view;
  const world = { ...view.world, post: null };
  return new TileLayer({
    loader: terrain.loader,
    className: "landmarks",
    zIndex: 3,
    rank: 1,
    minZoom: profile.preview.landmark_zoom,
    bounds: cornersOf(profile.bounds),
    // Nearer than one chunk a tile, icons must not grow with the picture, so each tile picks its
    // own from those of the chunk.
    urlOf: ({ z, x, y }) => {
      const closer = Math.max(z - CHUNK_ZOOM, 0);
      return source.landmarksUrl(world, { z: z - closer, x: x >> closer, y: y >> closer });
    },
    createNode: () => element("div", {}),
    draw: async (node, json, coords) => {
      const { landmarks } = JSON.parse(await json.text());
      const wanted = landmarks.filter(({ name }) => kinds.includes(name));
      const shown = thinned(placedIn(coords, wanted, profile));
      node.replaceChildren(...shown.map((each) => createIcon(each, coords.z)));
    },
  });
}

/** Those in a tile, each with its `left` and `top` in pixels. */
function placedIn(tile, landmarks, profile) {
  const pixels = chunkPixels(tile.z);
  const placed = landmarks.map((landmark) => {
    const { lng, lat } = placeOfBlock([landmark.x, landmark.y], profile);
    const [left, top] = [lng * pixels - tile.x * TILE_PIXELS, lat * pixels - tile.y * TILE_PIXELS];
    return { ...landmark, left, top };
  });
  return placed.filter(({ left, top }) => [left, top].every((at) => 0 <= at && at < TILE_PIXELS));
}

/** The kinds take turns, so that a common one does not crowd out the rest. */
function thinned(landmarks) {
  if (landmarks.length <= MOST_IN_A_TILE) return landmarks;
  const [seen, kept] = [new Map(), []];
  const turns = landmarks.map((landmark) => {
    seen.set(landmark.name, (seen.get(landmark.name) ?? 0) + 1);
    return { turn: seen.get(landmark.name), landmark };
  });
  for (const { landmark } of turns.sort((a, b) => a.turn - b.turn)) {
    const isClear = ({ left, top }) =>
      Math.hypot(left - landmark.left, top - landmark.top) > SPACING_PIXELS;
    if (kept.every(isClear)) kept.push(landmark);
  }
  return kept;
}

function createIcon(landmark, zoom) {
  const { name, x, y, left, top } = landmark;
  const title = `${name}, at block ${x}, ${y}`;
  const node = element("div", { className: "landmark", title }, landmarkIcon(name));
  node.classList.toggle("far", zoom < CHUNK_ZOOM);
  if (zoom >= LABELLED_ZOOM) node.append(element("span", {}, name));
  Object.assign(node.style, { left: `${left}px`, top: `${top}px` });
  landmarkOfNode.set(node, landmark);
  return node;
}
