// The chunk grid. Far out, where chunks are specks, its lines are 16, 256... chunks apart.

import * as L from "leaflet";
import { element } from "./dom.js";
import { TILE_PIXELS, chunkPixels } from "./geometry.js";

const LEAST_CELL_PIXELS = 16;
const LEAST_LABELLED_PIXELS = 128;

const GridLayer = L.GridLayer.extend({
  options: { className: "grid", zIndex: 2, maxZoom: 30 },

  createTile({ x, y, z }) {
    const side = Math.round(TILE_PIXELS * devicePixelRatio);
    const canvas = element("canvas", { width: side, height: side });
    const pen = canvas.getContext("2d");
    pen.scale(side / TILE_PIXELS, side / TILE_PIXELS);

    let step = 1;
    while (step * chunkPixels(z) < LEAST_CELL_PIXELS) step *= 16;
    const [columns, rows] = [lines(x, z, step), lines(y, z, step)];
    for (const [colour, offset] of [
      ["#0005", 1],
      ["#fff8", 0],
    ]) {
      pen.fillStyle = colour;
      for (const { pixel } of columns) pen.fillRect(pixel + offset, 0, 1, TILE_PIXELS);
      for (const { pixel } of rows) pen.fillRect(0, pixel + offset, TILE_PIXELS, 1);
    }
    if (step * chunkPixels(z) >= LEAST_LABELLED_PIXELS) label(pen, columns, rows);
    return canvas;
  },
});

/** The grid lines that cross one axis of a tile. */
function lines(tile, zoom, step) {
  const start = tile * TILE_PIXELS;
  const cell = step * chunkPixels(zoom);
  const found = [];
  for (let index = Math.ceil(start / cell); index * cell < start + TILE_PIXELS; index++) {
    found.push({ chunk: index * step, pixel: index * cell - start });
  }
  return found;
}

function label(pen, columns, rows) {
  pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  for (const column of columns) {
    for (const row of rows) {
      const text = `${column.chunk}, ${row.chunk}`;
      pen.fillStyle = "#0009";
      pen.fillRect(column.pixel + 1, row.pixel + 1, pen.measureText(text).width + 10, 17);
      pen.fillStyle = "white";
      pen.fillText(text, column.pixel + 6, row.pixel + 13);
    }
  }
}

export function showGrid({ map, view }) {
  const grid = new GridLayer();
  view.watch(["grid"], () => (view.grid ? grid.addTo(map) : grid.remove()));
}
