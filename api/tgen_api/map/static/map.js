// The Leaflet map: its coordinates, its limits, and keeping it in step with the view.

import * as L from "leaflet";
import { byId } from "./dom.js";
import { CHUNK_ZOOM, TILE_PIXELS, chunkPixels, clamp, cornersOf } from "./geometry.js";

const NEAREST_BLOCK_PIXELS = 16;

export function createMap(view) {
  const scale = chunkPixels(0);
  const map = L.map("map", {
    crs: { ...L.CRS.Simple, transformation: new L.Transformation(scale, 0, scale, 0) },
    attributionControl: false,
    zoomControl: false,
    boxZoom: false,
    // A tile is visible while pending, so fading its picture in would make it blink.
    fadeAnimation: false,
    // The first click of a double click would open a chunk.
    doubleClickZoom: false,
    wheelPxPerZoomLevel: 120,
    renderer: L.svg({ padding: 1 }),
  });
  map.createPane("edge").style.zIndex = 350;
  const beyond = L.polygon([], { className: "beyond", interactive: false, pane: "edge" });
  let following = false;

  const report = () => {
    const { lng: x, lat: y } = map.getCenter();
    if (!following) view.set({ x, y, zoom: map.getZoom() });
  };

  view.watch(["profile", "x", "y", "zoom"], () => {
    const { bounds, chunk_size: size } = view.profile;
    const [x0, y0, x1, y1] = bounds;
    const span = Math.max(x1 - x0, y1 - y0) + 1;
    const minZoom = clamp(CHUNK_ZOOM - Math.ceil(Math.log2(span)), 0, CHUNK_ZOOM - 2);
    const closer = Math.ceil(Math.log2((size * NEAREST_BLOCK_PIXELS) / TILE_PIXELS));
    Object.assign(map.options, { minZoom, maxZoom: CHUNK_ZOOM + Math.max(closer, 1) });

    const centre = L.latLng(clamp(view.y, y0, y1 + 1), clamp(view.x, x0, x1 + 1));
    if (map.getZoom() === view.zoom && map.getCenter().equals(centre)) return;
    following = true;
    map.setView(centre, view.zoom, { animate: false });
    following = false;
    // The limits may have altered what was asked for.
    view.set({ x: centre.lng, y: centre.lat, zoom: map.getZoom() });
  });
  map.on("moveend", report);

  view.watch(["profile"], () => {
    const far = 2 ** 33;
    const ring = ([[top, left], [bottom, right]]) => [
      [top, left],
      [top, right],
      [bottom, right],
      [bottom, left],
    ];
    beyond.setLatLngs([
      ring([
        [-far, -far],
        [far, far],
      ]),
      ring(cornersOf(view.profile.bounds)),
    ]);
    beyond.addTo(map);
  });

  // Leaflet's own mousemove drops events over a canvas of markers, the last one too.
  map.getContainer().addEventListener("pointermove", (event) => {
    map.fire("point", { latlng: map.mouseEventToLatLng(event) });
  });
  bindKeyboard(map);
  bindZoomButtons(map, view);
  return map;
}

/** Leaflet pans and zooms by key. This adds a pointer at the centre, which Enter clicks with. */
function bindKeyboard(map) {
  const container = map.getContainer();
  const byKeyboard = (on) => container.classList.toggle("by-keyboard", on);
  container.addEventListener("pointerdown", () => byKeyboard(false));
  container.addEventListener("keyup", ({ key }) => {
    if (key !== "Tab" && !key.startsWith("Arrow")) return;
    byKeyboard(true);
    map.fire("point", { latlng: map.getCenter() });
  });
  container.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    byKeyboard(true);
    map.fire("click", { latlng: map.getCenter(), byKeyboard: true });
  });
  map.on("moveend", () => {
    if (container.matches(".by-keyboard:focus")) map.fire("point", { latlng: map.getCenter() });
  });
}

function bindZoomButtons(map, view) {
  byId("zoom-in").onclick = () => map.zoomIn();
  byId("zoom-out").onclick = () => map.zoomOut();
  byId("home").onclick = () => view.set(view.startOf(view.profile));
  view.watch(["zoom", "profile"], () => {
    byId("zoom-in").disabled = view.zoom >= map.getMaxZoom();
    byId("zoom-out").disabled = view.zoom <= map.getMinZoom();
  });
}
