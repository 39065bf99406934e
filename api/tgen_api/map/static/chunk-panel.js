// The chosen chunk: its 3D view, its downloads and its entities.

import * as L from "leaflet";
import { isCramped, isFree, showControls, viewOfPlace } from "./cards.js";
import { byId, counted, dotted, element, pause } from "./dom.js";
import { bindDownloads } from "./downloads.js";
import { CHUNK_ZOOM, chunkAt, contains, cornersOf, placeOfBlock, zoomRange } from "./geometry.js";
import { clickedLandmark } from "./landmarks.js";
import { OfflineError, connection, request } from "./requests.js";
import { WORLD_KEYS } from "./view.js";

const MOST_LISTED = 500;
/** In these, Esc belongs to the field. */
const FIELDS = "textarea, select, input:not([type=radio], [type=checkbox], [type=range])";

let viewer = null;

export function showChunkPanel(page) {
  const { map, view, source, divider } = page;
  const panel = byId("chunk");
  const outline = L.rectangle(cornersOf([0, 0, 0, 0]), { className: "chosen", interactive: false });
  let loading = new AbortController();

  function close() {
    if (panel.contains(document.activeElement)) map.getContainer().focus();
    view.set({ chunk: null, side: null });
  }

  function reload() {
    loading.abort();
    loading = new AbortController();
    if (view.chunk) load(page, loading.signal);
  }

  map.on("click", (event) => {
    if (map.getContainer().classList.contains("drawing") || clickedLandmark(event)) return;
    const { latlng, byKeyboard } = event;
    const chunk = chunkAt(latlng);
    if (!contains(view.profile.bounds, ...chunk) || !source.hasChunk(chunk)) return close();
    if (isCramped()) showControls(false);
    const wasFree = isFree(map.latLngToContainerPoint(latlng));
    view.set({ chunk, side: divider.sideOf(latlng) });
    const isCovered = wasFree && !isFree(map.latLngToContainerPoint(latlng));
    if (isCovered) view.amend(viewOfPlace(latlng, view.zoom));
    if (byKeyboard) panel.focus();
  });
  byId("close-chunk").onclick = close;
  addEventListener("keydown", ({ key, target }) => {
    if (key !== "Escape" || target.matches(FIELDS)) return;
    if (view.chunk) close();
    else view.set({ mark: null });
  });
  byId("enlarge").onclick = () => {
    byId("enlarge").setAttribute("aria-pressed", panel.classList.toggle("large"));
  };

  const reloadIfFailed = () => panel.dataset.state === "failed" && reload();
  byId("retry-chunk").onclick = reload;
  connection.onReturn(reloadIfFailed);
  map.on("recover", reloadIfFailed);

  bindDownloads(page);
  view.watch(["markers"], () => viewer && (viewer.showsPins = view.markers));
  view.watch([...WORLD_KEYS, "chunk", "side", "compare"], () => {
    panel.hidden = !view.chunk;
    reload();
    if (panel.hidden) return void outline.remove();
    outline.setBounds(cornersOf([...view.chunk, ...view.chunk])).addTo(map);
    describe(page);
  });
  view.watch(["chunk"], () => view.chunk && isCramped() && showControls(false));
}

function describe({ view }) {
  const { chunk } = view;
  const world = view.worldOn(view.side);
  const size = view.profile.chunk_size;
  const [xs, ys] = chunk.map((index) => `${index * size} to ${(index + 1) * size - 1}`);
  const kind = world.post ?? (view.comparing && "raw");
  byId("chunk-title").textContent = dotted(`Chunk ${chunk.join(", ")}`, kind);
  byId("chunk-facts").textContent = `Blocks x ${xs}, y ${ys}`;
}

function setState(state, note = "") {
  byId("chunk").dataset.state = state;
  byId("viewer-note").textContent = note;
}

async function load(page, signal) {
  const { map, view, source } = page;
  const { chunk } = view;
  const world = view.worldOn(view.side);
  const hadFailed = byId("chunk").dataset.state === "failed";
  viewer?.clear();
  byId("entity-section").hidden = true;
  setState("loading", "Loading…");
  try {
    const markers = await source.markers(world, chunk, signal);
    signal.throwIfAborted();
    listEntities(markers, view);
    // The chunk is there, whatever its tile last showed.
    page.terrain.loader.hurry();
    if (hadFailed) map.fire("recover");
    if (!source.catalogue.formats.includes("tgc")) {
      return setState("ready", "This copy has no 3D views.");
    }

    // three.js is large, so it loads with the first chunk that is opened. A browser asks for a
    // module only once, so that waits until the server has just answered.
    const { body } = await request(source.chunkUrl(world, chunk, "tgc"), { signal });
    const { Viewer } = await import("./viewer.js");
    viewer ??= new Viewer(byId("viewer"));
    viewer.showsPins = view.markers;
    await viewer.show({ tgc: await body.arrayBuffer(), markers }, signal);
    setState("ready");
  } catch (error) {
    if (error.retrySeconds) await pause(error.retrySeconds * 1000);
    if (signal.aborted) return;
    if (error.retrySeconds) return load(page, signal);
    setState("failed", error instanceof OfflineError ? "Waiting for the server…" : error.message);
  }
}

function listEntities(markers, view) {
  const rows = markers.slice(0, MOST_LISTED).map((marker) => {
    const onclick = () => {
      const mark = [marker.x, marker.y].map(Math.floor);
      const zoom = Math.min(Math.max(view.zoom, CHUNK_ZOOM + 2), zoomRange(view.profile)[1]);
      view.set({ mark, markers: true, ...viewOfPlace(placeOfBlock(mark, view.profile), zoom) });
    };
    const button = element(
      "button",
      { onclick, title: `At ${[marker.x, marker.y, marker.z].map(Math.floor).join(", ")}` },
      element("i", { className: `swatch ${marker.kind}` }),
      element("span", {}, marker.name),
      element("span", { className: "quiet" }, marker.detail),
    );
    return element("li", {}, button);
  });
  const count = markers.length ? counted(markers.length, "entity", "entities") : "No entities";
  const cut = markers.length > MOST_LISTED ? `; the first ${MOST_LISTED} are listed` : "";
  byId("entity-count").textContent = count + cut;
  byId("entities").replaceChildren(...rows);
  byId("entity-section").hidden = false;
}
