// The terrain on the map: real chunks over the preview. In a comparison, both are raw on one
// side of the divider and post-processed on the other.

import { element } from "./dom.js";
import { CHUNK_ZOOM, NEAR_ZOOM, cornersOf } from "./geometry.js";
import { setHint } from "./messages.js";
import { TileLayer } from "./tile-layer.js";
import { TileLoader } from "./tile-loader.js";
import { WORLD_KEYS } from "./view.js";

const FAR_HINTS = {
  none: "Only stored chunks show this far out. Zoom in to generate more.",
  preview: "This is the generator's preview. Stored chunks are brighter, with a white edge.",
  samples: "This is sampled from a few real chunks. Stored ones are brighter, with a white edge.",
};

export class Terrain {
  #layers = [];
  #backdrops = [];

  constructor({ map, view, source, divider }) {
    Object.assign(this, { map, view, source, divider, loader: new TileLoader(map) });
    const keys = [...WORLD_KEYS, "layer"];
    view.watch([...keys, "compare"], () => this.#rebuildChunks());
    view.watch([...keys, "preview", "compare"], () => this.#rebuildBackdrops());
    view.watch([...keys, "preview", "zoom"], () => this.#explain());
    map.on("move divide", () => this.#divide());
  }

  #rebuildChunks() {
    const { view } = this;
    this.#layers.forEach((layer) => layer.remove());
    const sides =
      view.shownLayer.owner === "preview" ? [] : view.comparing ? ["raw", null] : [null];
    this.#layers = sides.map((side) => {
      const lacksLayer = side === "raw" && view.shownLayer.owner === "post";
      const query = { layer: lacksLayer ? "colour" : view.layer, show: "stored" };
      return this.#addLayer(view.worldOn(side), query, "terrain", { className: "chunks" });
    });
    this.#divide();
  }

  #rebuildBackdrops() {
    const { view } = this;
    const { layer, shownLayer, preview } = view;
    this.#backdrops.forEach((each) => each.remove());
    this.#backdrops = [];
    const isAlone = shownLayer.owner === "preview";
    if (!this.source.live || shownLayer.owner === "post" || !(preview || isAlone)) return;
    const options = {
      className: "backdrop",
      zIndex: 0,
      ...(!isAlone && { maxZoom: NEAR_ZOOM - 1 }),
    };
    const query = { layer, show: "preview" };
    this.#backdrops = (view.comparing ? ["raw", null] : [null]).map((side) => {
      return this.#addLayer(view.worldOn(side), query, "preview", options);
    });
    this.#divide();
  }

  #addLayer(world, query, className, options) {
    return new TileLayer({
      ...options,
      loader: this.loader,
      maxNativeZoom: CHUNK_ZOOM,
      bounds: cornersOf(this.view.profile.bounds),
      urlOf: (coords) => this.source.tileUrl(world, query, coords),
      createNode: () => element("canvas", { className, width: 1, height: 1 }),
      draw: drawPicture,
    }).addTo(this.map);
  }

  #explain() {
    const { zoom, profile, shownLayer } = this.view;
    const isFar = this.source.live && zoom < NEAR_ZOOM;
    const isAlone = shownLayer.owner === "preview";
    const isLayered = isFar && !isAlone && this.#backdrops.length > 0;
    this.map.getContainer().classList.toggle("layered", isLayered);
    const far = isFar && FAR_HINTS[isLayered ? profile.preview.kind : "none"];
    setHint("far", isAlone ? `Only the preview has the layer ${shownLayer.name}.` : far);
  }

  #divide() {
    const pairs = [this.#layers, this.#backdrops].filter((layers) => layers.length === 2);
    if (!pairs.length) return;
    const { x } = this.map.containerPointToLayerPoint([this.divider.position, 0]);
    const far = 1e6;
    const between = (left, right) => `rect(${-far}px, ${right}px, ${far}px, ${left}px)`;
    for (const layers of pairs) {
      const [raw, processed] = layers.map((layer) => layer.getContainer().style);
      raw.clip = between(-far, x);
      processed.clip = between(x, far);
    }
  }
}

async function drawPicture(canvas, png) {
  const bitmap = await createImageBitmap(png);
  Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  bitmap.close();
}
