// Map coordinates count chunks: x to the right, y down. Leaflet calls them lng and lat.

export const TILE_PIXELS = 256;

/** The zoom at which a tile is one chunk. */
export const CHUNK_ZOOM = 16;

/** Tiles of this zoom and nearer generate their chunks; farther ones show what is stored. */
export const NEAR_ZOOM = 15;

export const chunkPixels = (zoom) => TILE_PIXELS * 2 ** (zoom - CHUNK_ZOOM);

export const chunkAt = ({ lng, lat }) => [Math.floor(lng), Math.floor(lat)];

export const contains = ([x0, y0, x1, y1], x, y) => x0 <= x && x <= x1 && y0 <= y && y <= y1;

/** The chunks that two inclusive rectangles share, or null. */
export function overlapOf(one, other) {
  const rect = one.map((side, index) => (index < 2 ? Math.max : Math.min)(side, other[index]));
  return rect[0] <= rect[2] && rect[1] <= rect[3] ? rect : null;
}

/** Leaflet's corners for an inclusive rectangle of chunks. */
export const cornersOf = ([x0, y0, x1, y1]) => [
  [y0, x0],
  [y1 + 1, x1 + 1],
];

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const NEAREST_BLOCK_PIXELS = 16;

/** From the whole world in one tile, to blocks that are easy to point at. */
export function zoomRange({ bounds: [x0, y0, x1, y1], chunk_size: size }) {
  const span = Math.max(x1 - x0, y1 - y0) + 1;
  const closer = Math.ceil(Math.log2((size * NEAREST_BLOCK_PIXELS) / TILE_PIXELS));
  const least = clamp(CHUNK_ZOOM - Math.ceil(Math.log2(span)), 0, CHUNK_ZOOM - 2);
  return [least, CHUNK_ZOOM + Math.max(closer, 1)];
}

/** In chunks, or with a chunk's size in blocks. */
export function describeBounds([x0, y0, x1, y1], perChunk = 1) {
  const range = (low, high) => `${low * perChunk} to ${(high + 1) * perChunk - 1}`;
  return `x runs from ${range(x0, x1)} and y from ${range(y0, y1)}`;
}

/** The place on the map of the middle of a block's column. */
export function placeOfBlock([x, y], { chunk_size: size }) {
  return { lng: (x + 0.5) / size, lat: (y + 0.5) / size };
}

export const middleBlockOf = (chunk, { chunk_size: size }) =>
  chunk.map((index) => index * size + (size >> 1));
