// Where the page gets terrain from: a running server, or the files of a static copy.
// Every URL is relative, so that both work under any path.

import { CHUNK_ZOOM } from "./geometry.js";
import { layersOf } from "./layers.js";
import { connection, request, requestJson } from "./requests.js";
import { fieldsOf, queryOf } from "./worlds.js";

const withQuery = (path, world, more) => `${path}?${queryOf({ ...fieldsOf(world), ...more })}`;

function boundsUrl({ profile: { name, bounds_depend_on: names }, options: all, seed }) {
  const options = Object.fromEntries(Object.entries(all).filter(([each]) => names.includes(each)));
  const world = { profile: name, options, seed: names.includes("seed") ? seed : null, post: null };
  return withQuery("v1/profiles", world);
}

export class ServerSource {
  live = true;
  #sized = new Map();

  static async connect() {
    const source = new ServerSource();
    const served = await requestJson("v1/profiles");
    const withPreview = async (profile) => {
      if (profile.level) return profile;
      const preview = await requestJson(`v1/map/preview?${queryOf({ profile: profile.name })}`);
      return { ...profile, preview };
    };
    const profiles = await Promise.all(served.profiles.map(withPreview));
    source.catalogue = { ...served, profiles, live: true };
    // A server that has started again may serve other things.
    connection.onReturn(async () => {
      const now = await requestJson("v1/profiles").catch(() => served);
      if (JSON.stringify(now) !== JSON.stringify(served)) location.reload();
    });
    return source;
  }

  /** The world's profile with the bounds that it gives, or null until `learnBounds`. */
  profileOf(world) {
    if (!world.profile.bounds_depend_on.length) return world.profile;
    return this.#sized.get(boundsUrl(world)) ?? null;
  }

  async learnBounds(world) {
    if (this.profileOf(world)) return;
    const [{ profile }, url] = [world, boundsUrl(world)];
    const { profiles } = await requestJson(url);
    const { bounds, home } = profiles.find(({ name }) => name === profile.name);
    this.#sized.set(url, { ...profile, bounds, home });
  }

  hasChunk() {
    return true;
  }

  /** A tile's URL, or null where it is known that there is none. */
  tileUrl(world, query, { z, x, y }) {
    return withQuery(`v1/tiles/${z}/${x}/${y}.png`, world, query);
  }

  landmarksUrl(world, { z, x, y }) {
    return withQuery(`v1/map/landmarks/${z}/${x}/${y}`, world);
  }

  chunkUrl(world, [x, y], format, layer = null) {
    return withQuery(`v1/chunks/${x}/${y}.${format}`, world, { layer });
  }

  async markers(world, [x, y], signal) {
    return (await requestJson(withQuery(`v1/map/markers/${x}/${y}`, world), { signal })).markers;
  }

  /**
   * The top of the column at a block position. Where its chunk is not at hand, that is the
   * preview's, with no `block`; or null. It has its `ground` if that is wanted. The preview knows
   * nothing of a post-processor, so under one it gives only `rawGround` and its layers.
   */
  async column(world, [x, y], wanted) {
    const asked = { preview: wanted.preview || null, ground: wanted.ground || null };
    const answer = await requestJson(withQuery(`v1/map/columns/${x}/${y}`, world, asked));
    const { preview, ground } = answer;
    const column = answer.column && { ...answer.column, ground };
    if (!preview) return column;
    const layers = { ...preview.layers, ...column?.layers };
    if (world.post && !column) return { rawGround: preview.ground, layers };
    return { ...preview, height: preview.ground, ...column, layers };
  }
}

export class CopySource {
  live = false;
  #tiles = new Set();
  #columns = {};

  constructor(copy) {
    const preview = { layers: [], landmarks: [] };
    const profiles = copy.catalogue.profiles.map((profile) => ({ ...profile, preview }));
    this.catalogue = { ...copy.catalogue, profiles, live: false };
    for (const [x, y] of copy.chunks) {
      for (let z = 0; z <= CHUNK_ZOOM; z++) {
        this.#tiles.add(`${z}/${x >> (CHUNK_ZOOM - z)}/${y >> (CHUNK_ZOOM - z)}`);
      }
    }
  }

  profileOf({ profile }) {
    return profile;
  }

  async learnBounds() {}

  hasChunk([x, y]) {
    return this.#tiles.has(`${CHUNK_ZOOM}/${x}/${y}`);
  }

  tileUrl(world, { layer }, { z, x, y }) {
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
    const [profile] = this.catalogue.profiles;
    const size = profile.chunk_size;
    const layers = layersOf(profile, this.catalogue.post_processors[0]).filter(({ type }) => type);
    const chunk = [Math.floor(x / size), Math.floor(y / size)];
    if (!this.hasChunk(chunk)) return null;
    if (this.#columns.chunk !== String(chunk)) {
      const names = ["ground", ...layers.map(({ name }) => name)];
      const files = ["columns.bin", ...names.map((name) => `layer-${name}.bin`)];
      const load = (file) => request(this.chunkUrl(world, chunk, file)).then(inflate);
      this.#columns = { chunk: String(chunk), files: await Promise.all(files.map(load)) };
    }
    const [i, j] = [x - chunk[0] * size, y - chunk[1] * size];
    return readColumn(this.#columns.files, { ...profile, layers }, i, j);
  }
}

/** All numbers are little-endian, with x fastest. */
function readColumn([planes, grounds, ...grids], { chunk_size: size, blocks, layers }, i, j) {
  const [height, type, depth] = [0, 1, 2].map((plane) => {
    return planes.getInt32(4 * ((plane * size + j) * size + i), true);
  });
  const nameIn = (kinds, id) =>
    kinds.find((kind) => (kind.id | 0) === (id | 0))?.name ?? `type ${id}`;
  const values = layers.map(({ name, step, categories }, index) => {
    const cell = Math.floor(j / step) * (size / step) + Math.floor(i / step);
    const value = grids[index].getFloat64(8 * cell, true);
    return [name, categories ? nameIn(categories, value) : value];
  });
  const block = nameIn(blocks, type);
  const ground = grounds.getFloat64(8 * (j * size + i), true);
  return { height, ground, block, water_depth: depth, layers: Object.fromEntries(values) };
}

async function inflate({ body }) {
  const stream = body.stream().pipeThrough(new DecompressionStream("deflate"));
  return new DataView(await new Response(stream).arrayBuffer());
}
