// The terrain on the map: one layer of tiles, or raw and post-processed either side of a divider.

import * as L from "leaflet";
import { element } from "./dom.js";
import { CHUNK_ZOOM, NEAR_ZOOM, cornersOf } from "./geometry.js";
import { setHint } from "./messages.js";
import { TileLoader } from "./tile-loader.js";
import { WORLD_KEYS } from "./view.js";

const TileLayer = L.GridLayer.extend({
  options: { maxNativeZoom: CHUNK_ZOOM, updateWhenIdle: false, updateWhenZooming: false },

  createTile(coords, done) {
    const { loader, urlOf } = this.options;
    const canvas = element("canvas", { className: "terrain", width: 1, height: 1 });
    const url = urlOf(coords);
    if (url === null) {
      canvas.dataset.state = "missing";
      setTimeout(() => done(null, canvas));
      return canvas;
    }
    const span = 2 ** (CHUNK_ZOOM - coords.z);
    const [x, y] = [coords.x * span, coords.y * span];
    loader.add(canvas, {
      url,
      bounds: L.latLngBounds([y, x], [y + span, x + span]),
      isWanted: () => coords.z === Math.min(Math.round(loader.map.getZoom()), CHUNK_ZOOM),
      ready: () => done(null, canvas),
    });
    return canvas;
  },
});

export class Terrain {
  #layers = [];

  constructor({ map, view, source, divider }) {
    Object.assign(this, { map, view, source, divider, loader: new TileLoader(map) });
    view.watch([...WORLD_KEYS, "layer", "compare"], () => this.#rebuild());
    view.watch(["zoom"], () => {
      const far = source.live && view.zoom < NEAR_ZOOM;
      setHint("far", far && "Only stored chunks show this far out. Zoom in to generate more.");
    });
    map.on("move divide", () => this.#divide());
  }

  #rebuild() {
    const { world, comparing } = this.view;
    this.#layers.forEach((layer) => layer.remove());
    const worlds = comparing ? [this.view.worldOn("raw"), world] : [world];
    this.#layers = worlds.map((each) => this.#createLayer(each).addTo(this.map));
    this.#divide();
  }

  #createLayer(world) {
    const { layer: name, profile } = this.view;
    const layer = new TileLayer({
      loader: this.loader,
      bounds: cornersOf(profile.bounds),
      urlOf: (coords) => this.source.tileUrl(world, name, coords),
    });
    return layer.on("tileunload", ({ tile }) => this.loader.remove(tile));
  }

  #divide() {
    if (this.#layers.length < 2) return;
    const { x } = this.map.containerPointToLayerPoint([this.divider.position, 0]);
    const far = 1e6;
    const between = (left, right) => `rect(${-far}px, ${right}px, ${far}px, ${left}px)`;
    const [raw, processed] = this.#layers.map((layer) => layer.getContainer().style);
    raw.clip = between(-far, x);
    processed.clip = between(x, far);
  }
}
