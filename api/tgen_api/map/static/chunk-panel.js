// The chosen chunk: its 3D view, its downloads and its entities.

import * as L from "leaflet";
import { showControls } from "./controls.js";
import { byId, counted, element, isPhone } from "./dom.js";
import { CHUNK_ZOOM, chunkAt, contains, cornersOf } from "./geometry.js";
import { placeOf } from "./markers.js";
import { request } from "./sources.js";

const MOST_LISTED = 500;

let viewer = null;

export function showChunkPanel(page) {
  const { map, view, source } = page;
  const panel = byId("chunk");
  const outline = L.rectangle(
    [
      [0, 0],
      [0, 0],
    ],
    { className: "chosen", interactive: false },
  );
  let loading = new AbortController();

  function close() {
    if (panel.contains(document.activeElement)) map.getContainer().focus();
    view.set({ chunk: null });
  }

  map.on("click", ({ latlng, byKeyboard }) => {
    if (map.getContainer().classList.contains("drawing")) return;
    const chunk = chunkAt(latlng);
    if (!contains(view.profile.bounds, ...chunk) || !source.hasChunk(chunk)) return close();
    view.set({ chunk });
    if (byKeyboard) panel.focus();
  });
  byId("close-chunk").onclick = close;
  addEventListener("keydown", ({ key }) => key === "Escape" && close());
  byId("enlarge").onclick = () => {
    byId("enlarge").setAttribute("aria-pressed", panel.classList.toggle("large"));
  };

  view.watch(["markers"], () => viewer && (viewer.showsPins = view.markers));
  view.watch(["chunk", "profile", "seed", "post"], () => {
    loading.abort();
    panel.hidden = !view.chunk || !source.hasChunk(view.chunk);
    if (panel.hidden) return void outline.remove();
    if (isPhone()) showControls(false);
    outline.setBounds(cornersOf([...view.chunk, ...view.chunk])).addTo(map);
    describe(page);
    loading = new AbortController();
    load(page, loading.signal);
  });
}

function describe({ view, source }) {
  const { chunk, world } = view;
  const size = view.profile.chunk_size;
  const [xs, ys] = chunk.map((index) => `${index * size} to ${(index + 1) * size - 1}`);
  const title = `Chunk ${chunk.join(", ")}`;
  byId("chunk-title").textContent = world.post ? `${title} · ${world.post}` : title;
  byId("chunk-facts").textContent = `Blocks x ${xs}, y ${ys}`;

  const stem = [world.profile, world.seed, ...chunk, world.post].filter((part) => part !== null);
  const links = source.catalogue.formats.map((format) => {
    const href = source.chunkUrl(world, chunk, format);
    const link = element("a", { href, download: `${stem.join("_")}.${format}` }, `.${format}`);
    link.setAttribute("aria-label", `Download .${format}`);
    return link;
  });
  byId("downloads").replaceChildren(element("h3", {}, "Download"), ...links);
}

async function load({ view, source }, signal) {
  const { world, chunk, profile } = view;
  const note = (text, className = "") => {
    Object.assign(byId("viewer-note"), { textContent: text, className });
  };
  viewer?.clear();
  byId("entity-section").hidden = true;
  note("Loading…");
  try {
    const markers = await source.markers(world, chunk, signal);
    listEntities(markers, view);
    if (!source.catalogue.formats.includes("glb")) return note("This copy has no 3D views.");

    // three.js is large, so it loads with the first chunk that is opened.
    const [{ Viewer }, response] = await Promise.all([
      import("./viewer.js"),
      request(source.chunkUrl(world, chunk, "glb"), { signal }),
    ]);
    const glb = await response.arrayBuffer();
    viewer ??= new Viewer(byId("viewer"));
    viewer.showsPins = view.markers;
    const origin = chunk.map((index) => index * profile.chunk_size);
    await viewer.show({ glb, markers, origin }, signal);
    note("");
  } catch (error) {
    if (!signal.aborted) note(error.message, "error");
  }
}

function listEntities(markers, view) {
  const rows = markers.slice(0, MOST_LISTED).map((marker) => {
    const [y, x] = placeOf(marker, view.profile);
    const button = element(
      "button",
      {
        onclick: () => view.set({ x, y, zoom: Math.max(view.zoom, CHUNK_ZOOM + 2), markers: true }),
      },
      element("i", { className: `swatch ${marker.kind}` }),
      element("span", {}, marker.name),
      element("span", { className: "quiet" }, marker.detail),
    );
    button.title = `At ${[marker.x, marker.y, marker.z].map(Math.floor).join(", ")}`;
    return element("li", {}, button);
  });
  const count = markers.length ? counted(markers.length, "entity", "entities") : "No entities";
  const cut = markers.length > MOST_LISTED ? `; the first ${MOST_LISTED} are listed` : "";
  byId("entity-count").textContent = count + cut;
  byId("entities").replaceChildren(...rows);
  byId("entity-section").hidden = false;
}
