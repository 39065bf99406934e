// The terrain on the map: one layer of tiles, or raw and post-processed either side of a divider.

import * as L from "leaflet";
import { byId, element, setHint } from "./dom.js";
import { CHUNK_ZOOM, NEAR_ZOOM, cornersOf } from "./geometry.js";
import { TileLoader } from "./tile-loader.js";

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

  constructor(map, view, source) {
    Object.assign(this, { map, view, source, loader: new TileLoader(map) });
    view.watch(["profile", "seed", "post", "layer", "compare"], () => this.#rebuild());
    view.watch(["zoom"], () => {
      const far = source.live && view.zoom < NEAR_ZOOM;
      setHint("far", far && "Only stored chunks show this far out. Zoom in to generate more.");
    });
    map.on("move resize", () => this.#divide());
    byId("divider").addEventListener("input", () => this.#divide());
  }

  /** The world that shows at a place on the map. */
  worldAt(latlng) {
    const raw = this.view.comparing && this.map.latLngToContainerPoint(latlng).x < this.#split();
    return raw ? { ...this.view.world, post: null } : this.view.world;
  }

  #rebuild() {
    const { world, comparing } = this.view;
    this.#layers.forEach((layer) => layer.remove());
    const worlds = comparing ? [{ ...world, post: null }, world] : [world];
    this.#layers = worlds.map((each) => this.#createLayer(each).addTo(this.map));
    byId("compare").hidden = !comparing;
    byId("compared-name").textContent = world.post;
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

  #split() {
    return (this.map.getSize().x * byId("divider").valueAsNumber) / 100;
  }

  #divide() {
    if (this.#layers.length < 2) return;
    const split = this.#split();
    byId("compare").style.setProperty("--split", `${split}px`);
    const { x } = this.map.containerPointToLayerPoint([split, 0]);
    const far = 1e6;
    const between = (left, right) => `rect(${-far}px, ${right}px, ${far}px, ${left}px)`;
    const [raw, processed] = this.#layers.map((layer) => layer.getContainer().style);
    raw.clip = between(-far, x);
    processed.clip = between(x, far);
  }
}
