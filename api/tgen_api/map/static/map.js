// The Leaflet map: its coordinates, its limits, its pointer, and keeping it in step with the view.

import * as L from "leaflet";
import { byId } from "./dom.js";
import { ExactMap } from "./exact-map.js";
import { ignoreStrayPresses } from "./forms.js";
import { chunkPixels, clamp, cornersOf, describeBounds, zoomRange } from "./geometry.js";
import { startOf } from "./link.js";
import { setHint } from "./messages.js";

export function createMap(view) {
  const scale = chunkPixels(0);
  const map = new ExactMap("map", {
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
  followView(map, view);
  showEdge(map, view);
  bindPointer(map);
  bindZoomButtons(map, view);
  ignoreStrayPresses(map.getContainer());
  return map;
}

function followView(map, view) {
  let following = false;
  view.watch(["profile", "x", "y", "zoom"], () => {
    [map.options.minZoom, map.options.maxZoom] = zoomRange(view.profile);
    const centre = L.latLng(view.y, view.x);
    if (map.getZoom() === view.zoom && map.getCenter().equals(centre)) return;
    following = true;
    map.setView(centre, view.zoom, { animate: false });
    following = false;
  });
  map.on("moveend", () => {
    if (following) return;
    const { lng: x, lat: y } = map.getCenter();
    const [x0, y0, x1, y1] = view.profile.bounds;
    // The centre is free while the world is in sight, or a zoom could not keep to the pointer.
    const inSight = map.getBounds().overlaps(cornersOf(view.profile.bounds));
    const centre = inSight ? { x, y } : { x: clamp(x, x0, x1 + 1), y: clamp(y, y0, y1 + 1) };
    view.drift({ ...centre, zoom: map.getZoom() });
    if (!inSight) map.setView([centre.y, centre.x], view.zoom, { animate: false });
  });
}

function showEdge(map, view) {
  map.createPane("edge").style.zIndex = 350;
  const beyond = L.polygon([], { className: "beyond", interactive: false, pane: "edge" });
  const ring = ([[top, left], [bottom, right]]) => [
    [top, left],
    [top, right],
    [bottom, right],
    [bottom, left],
  ];
  view.watch(["profile"], () => {
    const far = 2 ** 33;
    const everything = [-far, -far, far, far];
    beyond.setLatLngs([everything, view.profile.bounds].map(cornersOf).map(ring)).addTo(map);
  });
  view.watch(["profile", "x", "y"], () => {
    const [x0, y0, x1, y1] = view.profile.bounds;
    const inside = x0 < view.x && view.x < x1 + 1 && y0 < view.y && view.y < y1 + 1;
    const range = describeBounds(view.profile.bounds);
    setHint("edge", !inside && `Black is beyond the edge of the map. In chunks, ${range}.`);
  });
}

/**
 * Fires "point" with the place under the pointer, whether the pointer moves or the map does.
 * Leaflet pans and zooms by key; for that there is a pointer at the centre, which Enter clicks with.
 */
function bindPointer(map) {
  const container = map.getContainer();
  const byKeyboard = (on) => container.classList.toggle("by-keyboard", on);
  let mouse = null;

  /** The place under the mouse or the crosshair, or null. A finger does not stay. */
  map.pointedAt = () => {
    if (container.matches(".by-keyboard:focus")) return map.getCenter();
    // A card may have opened under the mouse.
    const isOnMap = mouse && container.contains(document.elementFromPoint(mouse.x, mouse.y));
    return isOnMap ? map.mouseEventToLatLng(mouse) : null;
  };
  const point = (latlng) => latlng && map.fire("point", { latlng });
  map.on("moveend", () => point(map.pointedAt()));

  // Leaflet's own mousemove drops events over a canvas of markers, the last one too.
  container.addEventListener("pointermove", (event) => {
    mouse = event.pointerType === "touch" ? null : event;
    point(map.mouseEventToLatLng(event));
  });
  container.addEventListener("wheel", (event) => {
    mouse = event;
    byKeyboard(false);
  });
  container.addEventListener("pointerleave", () => (mouse = null));
  container.addEventListener("pointerdown", () => byKeyboard(false));
  container.addEventListener("keyup", ({ key }) => {
    if (key !== "Tab" && !key.startsWith("Arrow")) return;
    byKeyboard(true);
    point(map.getCenter());
  });
  container.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    byKeyboard(true);
    map.fire("click", { latlng: map.getCenter(), byKeyboard: true });
  });
}

function bindZoomButtons(map, view) {
  byId("zoom-in").onclick = () => map.zoomIn();
  byId("zoom-out").onclick = () => map.zoomOut();
  byId("home").onclick = () => view.set(startOf(view.profile));
  view.watch(["zoom", "profile"], () => {
    byId("zoom-in").disabled = view.zoom >= map.getMaxZoom();
    byId("zoom-out").disabled = view.zoom <= map.getMinZoom();
  });
}
