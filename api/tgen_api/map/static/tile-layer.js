// A Leaflet layer whose tiles a TileLoader fetches.

import * as L from "leaflet";
import { CHUNK_ZOOM } from "./geometry.js";

/**
 * Its options: the `loader`; `urlOf(coords)`, or null for no tile; `createNode()`; and
 * `draw(node, blob, coords)`. Tiles of a higher `rank` wait for the others.
 */
export const TileLayer = L.GridLayer.extend({
  options: { updateWhenIdle: false, updateWhenZooming: false, rank: 0 },

  initialize(options) {
    L.setOptions(this, options);
    this.on("tileunload", ({ tile }) => options.loader.remove(tile));
  },

  createTile(coords, done) {
    const { loader, urlOf, createNode, draw, rank, maxNativeZoom = Infinity } = this.options;
    const [node, url] = [createNode(), urlOf(coords)];
    if (url === null) {
      node.dataset.state = "missing";
      setTimeout(() => done(null, node));
      return node;
    }
    const span = 2 ** (CHUNK_ZOOM - coords.z);
    const [x, y] = [coords.x * span, coords.y * span];
    loader.add(node, {
      url,
      rank,
      bounds: L.latLngBounds([y, x], [y + span, x + span]),
      isWanted: () => coords.z === Math.min(Math.round(loader.map.getZoom()), maxNativeZoom),
      draw: (blob) => draw(node, blob, coords),
      ready: () => done(null, node),
    });
    return node;
  },
});
