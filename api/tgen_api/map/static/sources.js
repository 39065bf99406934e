// Where the page gets terrain from: a running server, or the files of a static copy.
// Every URL is relative, so that both work under any path.

import { CHUNK_ZOOM } from "./geometry.js";

export class RequestError extends Error {
  constructor(message, response) {
    super(message);
    this.status = response?.status;
    this.retrySeconds = Number(response?.headers.get("Retry-After")) || null;
  }
}

/** Like fetch, but any failure is an error that a person can read. */
export async function request(url, options) {
  const response = await fetch(url, options).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new RequestError("The server does not answer. Check that it is still running.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new RequestError(problem.detail ?? `The server answered ${response.status}.`, response);
}

export const requestJson = async (url, options) => (await request(url, options)).json();

function withQuery(path, fields) {
  const given = Object.entries(fields).filter(([, value]) => value !== null);
  return `${path}?${new URLSearchParams(given)}`;
}

export class ServerSource {
  live = true;

  static async connect() {
    const source = new ServerSource();
    source.catalogue = { ...(await requestJson("v1/profiles")), live: true };
    return source;
  }

  hasChunk() {
    return true;
  }

  /** A tile's URL, or null where it is known that there is none. */
  tileUrl(world, layer, { z, x, y }) {
    return withQuery(`v1/tiles/${z}/${x}/${y}.png`, { ...world, layer, show: "stored" });
  }

  chunkUrl(world, [x, y], format) {
    return withQuery(`v1/chunks/${x}/${y}.${format}`, world);
  }

  async markers(world, [x, y], signal) {
    return (await requestJson(withQuery(`v1/map/markers/${x}/${y}`, world), { signal })).markers;
  }

  /** The top of the column at a block position, or null where its chunk is not at hand. */
  async column(world, [x, y]) {
    return (await requestJson(withQuery(`v1/map/columns/${x}/${y}`, world))).column;
  }
}

export class CopySource {
  live = false;
  #tiles = new Set();
  #columns = {};

  constructor({ copy, blocks }) {
    this.catalogue = { ...copy.catalogue, live: false };
    this.blockNames = blocks;
    for (const [x, y] of copy.chunks) {
      for (let z = 0; z <= CHUNK_ZOOM; z++) {
        this.#tiles.add(`${z}/${x >> (CHUNK_ZOOM - z)}/${y >> (CHUNK_ZOOM - z)}`);
      }
    }
  }

  hasChunk([x, y]) {
    return this.#tiles.has(`${CHUNK_ZOOM}/${x}/${y}`);
  }

  tileUrl(world, layer, { z, x, y }) {
    return this.#tiles.has(`${z}/${x}/${y}`) ? `tiles/${layer}/${z}/${x}/${y}.png` : null;
  }

  chunkUrl(world, [x, y], format) {
    return `chunks/${x}/${y}.${format}`;
  }

  async markers(world, chunk, signal) {
    if (!this.hasChunk(chunk)) return [];
    return (await requestJson(this.chunkUrl(world, chunk, "markers.json"), { signal })).markers;
  }

  async column(world, [x, y]) {
    const size = this.catalogue.profiles[0].chunk_size;
    const chunk = [Math.floor(x / size), Math.floor(y / size)];
    if (!this.hasChunk(chunk)) return null;
    const url = this.chunkUrl(world, chunk, "columns.bin");
    if (this.#columns.url !== url) this.#columns = { url, data: await inflate(await request(url)) };

    // Three planes of little-endian 32-bit integers, each with x fastest.
    const index = (y - chunk[1] * size) * size + (x - chunk[0] * size);
    const read = (plane) => this.#columns.data.getInt32(4 * (plane * size * size + index), true);
    return { height: read(0), block: this.blockNames[read(1)], water_depth: read(2) };
  }
}

async function inflate(response) {
  const stream = response.body.pipeThrough(new DecompressionStream("deflate"));
  return new DataView(await new Response(stream).arrayBuffer());
}
