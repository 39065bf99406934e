// Entity markers, for the chunks in sight.

import * as L from "leaflet";
import { byId, dotted, element } from "./dom.js";
import { CHUNK_ZOOM, chunkAt, contains } from "./geometry.js";
import { setHint } from "./messages.js";
import { OfflineError, connection } from "./requests.js";
import { WORLD_KEYS } from "./view.js";

const RETRY_MS = 5000;

export function colourOf({ kind }) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${kind}`).trim();
}

const placeOf = ({ x, y }, profile) => [y / profile.chunk_size, x / profile.chunk_size];

export function showMarkers({ map, view, source }) {
  const renderer = L.canvas({ tolerance: 5 });
  const shown = new Map();
  let loading = new AbortController();
  let retry;

  function createMarker(marker) {
    byId("entity-kinds").querySelector(`.${marker.kind}`).parentNode.hidden = false;
    const text = element("span", {}, dotted(marker.name, marker.detail));
    const style = { color: "#10141a", weight: 1, fillColor: colourOf(marker), fillOpacity: 1 };
    const dot = L.circleMarker(placeOf(marker, view.profile), { renderer, radius: 3.5, ...style });
    return dot.bindTooltip(text, { direction: "top", offset: [0, -2] });
  }

  async function update() {
    loading.abort();
    clearTimeout(retry);
    const { signal } = (loading = new AbortController());
    const near = map.getZoom() >= CHUNK_ZOOM;
    setHint("markers", view.markers && !near && "Zoom in to see entities.");

    const wanted = view.markers && near ? chunksInSight(map, view.profile) : new Map();
    for (const [key, group] of shown) {
      if (wanted.has(key)) continue;
      group.remove();
      shown.delete(key);
    }
    // One at a time, which leaves the browser's connections to the tiles.
    for (const [key, chunk] of wanted) {
      if (shown.has(key)) continue;
      try {
        const markers = await source.markers(view.world, chunk, signal);
        if (signal.aborted) return;
        shown.set(key, L.layerGroup(markers.map(createMarker)).addTo(map));
      } catch (error) {
        if (signal.aborted || error instanceof OfflineError) return;
        // The tiles already show what failed. Only a busy server is worth asking again.
        if (error.retrySeconds) return void (retry = setTimeout(update, RETRY_MS));
        shown.set(key, L.layerGroup());
      }
    }
  }

  function redraw() {
    shown.forEach((group) => group.remove());
    shown.clear();
    update();
  }

  // The legend has only the kinds that this profile has been seen to make.
  view.watch(["profile"], () => {
    for (const row of byId("entity-kinds").children) row.hidden = true;
    byId("entity-groups").textContent = view.profile.entity_groups.join(", ");
  });
  map.on("moveend", update);
  map.on("recover", redraw);
  connection.onReturn(update);
  view.watch([...WORLD_KEYS, "markers"], redraw);
}

/** The chunks in sight by their "x,y", nearest the centre first. */
function chunksInSight(map, profile) {
  const sight = map.getBounds();
  const [x0, y0] = chunkAt(sight.getSouthWest());
  const [x1, y1] = chunkAt(sight.getNorthEast());
  const chunks = [];
  for (let y = y0; y <= y1; y++) {
    for (let x = x0; x <= x1; x++) if (contains(profile.bounds, x, y)) chunks.push([x, y]);
  }
  const distance = ([x, y]) => map.distance(sight.getCenter(), [y + 0.5, x + 0.5]);
  chunks.sort((a, b) => distance(a) - distance(b));
  return new Map(chunks.map((chunk) => [String(chunk), chunk]));
}
