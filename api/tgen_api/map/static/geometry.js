// Map coordinates count chunks: x to the right, y down. Leaflet calls them lng and lat.

export const TILE_PIXELS = 256;

/** The zoom at which a tile is one chunk. */
export const CHUNK_ZOOM = 16;

/** Tiles of this zoom and nearer generate their chunks; farther ones show what is stored. */
export const NEAR_ZOOM = 15;

export const chunkPixels = (zoom) => TILE_PIXELS * 2 ** (zoom - CHUNK_ZOOM);

export const chunkAt = ({ lng, lat }) => [Math.floor(lng), Math.floor(lat)];

export const contains = ([x0, y0, x1, y1], x, y) => x0 <= x && x <= x1 && y0 <= y && y <= y1;

/** Leaflet's corners for an inclusive rectangle of chunks. */
export const cornersOf = ([x0, y0, x1, y1]) => [
  [y0, x0],
  [y1 + 1, x1 + 1],
];

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
