// The land that a stream holds. Where squares overlap, the coarser one leaves a gap for the finer.

import { smoothIndices } from "./coarse.js";
import { CHUNK_ZOOM } from "./plan.js";

function bytesIn(value) {
  if (ArrayBuffer.isView(value)) return value.byteLength;
  if (!value || typeof value !== "object") return 0;
  return Object.values(value).reduce((sum, each) => sum + bytesIn(each), 0);
}

export class Pieces {
  /** By a square's key: { square, cells, meshes, chunk, surface, bytes, shown }. */
  held = new Map();
  bytes = 0;
  #outdated = new Set();
  #emit;

  constructor(emit) {
    this.#emit = emit;
  }

  put(entry) {
    const { square, meshes, chunk, surface } = entry;
    this.delete(square.key);
    const arrays = meshes.map(({ positions, normals, colours }) => [positions, normals, colours]);
    entry.bytes = bytesIn([arrays, surface, chunk]);
    if (square.zoom < CHUNK_ZOOM) entry.bytes += 12 * surface.cells ** 2; // for its indices
    this.held.set(square.key, entry);
    this.bytes += entry.bytes;
    this.#outdate(square);
  }

  delete(key) {
    const entry = this.held.get(key);
    if (!entry) return;
    this.held.delete(key);
    this.bytes -= entry.bytes;
    this.#outdated.delete(entry);
    this.#outdate(entry.square);
    if (entry.shown) this.#emit("remove", entry.shown);
  }

  /** Tells of what was put, and of the tiles whose gaps have changed. */
  show() {
    for (const entry of this.#outdated) {
      this.#outdated.delete(entry);
      const { square, chunk, surface, shown } = entry;
      const meshes = square.zoom === CHUNK_ZOOM ? entry.meshes : this.#withGaps(entry);
      const { x, y, side } = square;
      const step = surface ? side / surface.cells : 1;
      entry.shown = meshes.length ? { x, y, side, step, chunk, meshes } : null;
      if (shown) this.#emit("remove", shown);
      if (entry.shown) this.#emit("add", entry.shown);
    }
  }

  /** z just above the land or water at a block, by the finest piece that has it. */
  topAt(x, y) {
    const point = { x: Math.floor(x), y: Math.floor(y), side: 1 };
    const over = [...this.held.values()].filter(({ square }) => square.overlaps(point));
    for (const { square, chunk, surface } of over.sort((a, b) => b.square.zoom - a.square.zoom)) {
      if (chunk) {
        let z = chunk.heightAt(x, y);
        while (chunk.blockAt(x, y, z).role === "water") z++;
        return z;
      }
      const along = (offset) => Math.floor((offset * surface.cells) / square.side);
      const cell = along(point.y - square.y) * surface.cells + along(point.x - square.x);
      if (surface.known[cell]) return surface.heights[cell];
    }
    return null;
  }

  #outdate(changed) {
    for (const entry of this.held.values()) {
      const { square } = entry;
      if (square.zoom <= changed.zoom && square.overlaps(changed)) this.#outdated.add(entry);
    }
  }

  #withGaps({ square, surface: { cells, known }, meshes: [mesh] }) {
    const shown = known.slice();
    for (const { square: finer } of this.held.values()) {
      if (finer.zoom <= square.zoom || !square.overlaps(finer)) continue;
      const [left, top, wide] = [finer.x - square.x, finer.y - square.y, finer.side].map(
        (blocks) => (blocks * cells) / square.side,
      );
      for (let row = top; wide >= 1 && row < top + wide; row++) {
        shown.fill(0, row * cells + left, row * cells + left + wide);
      }
    }
    const indices = smoothIndices(cells, shown);
    return indices.length ? [{ ...mesh, indices }] : [];
  }
}
