// A view of the land round a moving point: every block nearby, coarse chunks out to a radius, and
// far tiles out to the horizon.

import { Mesher } from "./mesher.js";
import { Pieces } from "./pieces.js";
import { CHUNK_ZOOM, Square, cellsAt, planChunks, planTiles } from "./plan.js";
import { createObject, disposeObject } from "./scene.js";

/** A browser opens six connections to a server. */
const AT_ONCE = { chunks: 4, tiles: 2 };
const WAIT_MS = { offline: 1000, failed: 30_000, building: 1000, partial: 20_000 };
const MOST_RADIUS = 32;
/** Up to this many blocks above the land, the view is the same as on it. */
const LOW_FLIGHT = 100;
/** Of the memory, at most. The rest is for chunks that have every block. */
const COARSE_SHARE = 0.6;

async function ask(url, signal) {
  const lost = (cause) => {
    signal?.throwIfAborted();
    throw Object.assign(new Error("The server does not answer.", { cause }), { isOffline: true });
  };
  const response = await fetch(url, { signal }).catch(lost);
  const bytes = await response.arrayBuffer().catch(lost);
  if (response.ok) return { bytes, headers: response.headers };
  // Any other kind of error comes from a proxy that cannot reach the server.
  if (response.headers.get("Content-Type") !== "application/problem+json") lost(response.status);
  const retryMs = 1000 * response.headers.get("Retry-After");
  throw Object.assign(new Error(jsonIn({ bytes }).detail), { retryMs });
}

const jsonIn = ({ bytes }) => JSON.parse(new TextDecoder().decode(bytes));

/** Events: "add" and "remove", whose `detail` is a piece, and "change" after each round of them. */
export class LandStream extends EventTarget {
  /** Why some land is missing, or null. It is asked for again by itself. */
  error = null;
  /** How many squares are still to come. */
  pending = 0;

  #pieces = new Pieces((type, detail) => this.dispatchEvent(new CustomEvent(type, { detail })));
  #mesher = new Mesher();
  #wanted = new Map();
  #loading = new Map();
  /** By key: { at, error }, for a square that is to be asked for again. */
  #later = new Map();
  /** By key: the bytes that it took, in `detail` and `coarse`. */
  #costs = new Map();
  #offline = null;
  #position = null;
  #planned = null;
  #base;
  #world;
  #timer;

  /** `url` is the server's, with a query that names the world if it is not the default one. */
  static async open(url, options = {}) {
    const base = new URL(url, globalThis.location?.href);
    base.pathname = base.pathname.replace(/\/*$/, "/");
    const query = new URLSearchParams(base.search);
    const raw = new URLSearchParams([...query].filter(([name]) => name !== "post"));
    const served = jsonIn(await ask(new URL(`v1/profiles?${raw}`, base)));
    const name = query.get("profile") || served.default_profile;
    const profile = served.profiles.find((each) => each.name === name);
    const preview = jsonIn(await ask(new URL(`v1/map/preview?${query}`, base)));
    // The world stays the same if the server starts again with other defaults.
    query.set("profile", name);
    query.set("seed", profile.default_seed);
    for (const option of profile.options) query.set(`option.${option.name}`, option.default);
    return new LandStream(base, query, profile, preview.kind === "preview", options);
  }

  constructor(base, query, profile, hasPreview, options) {
    super();
    const { chunk_size: size, bounds } = profile;
    // Without a preview, far land is sampled from real chunks, which is slow.
    const far = hasPreview ? Math.min(12_288, 256 * size) : 24 * size;
    const { radius = 8, detail = 160, horizon = far, memory = 100e6 } = options;
    if (![radius, detail, horizon, memory].every((each) => each >= 0 && each < Infinity)) {
      throw new RangeError("radius, detail, horizon and memory are numbers, 0 or more.");
    }
    if (radius > MOST_RADIUS) {
      throw new RangeError(`The limit for radius is ${MOST_RADIUS} chunks. Raise horizon instead.`);
    }
    /** The entry of /v1/profiles, the query that names the world, and how far the land reaches. */
    Object.assign(this, { profile, query, reach: Math.max(horizon, radius * size) });
    this.#base = base;
    this.#world = { size, bounds, radius, detail, horizon, memory, hasPreview };
  }

  /** What its meshes and chunks take. */
  get bytes() {
    return this.#pieces.bytes;
  }

  get pieces() {
    return [...this.#pieces.held.values()].map(({ shown }) => shown).filter(Boolean);
  }

  /** Cheap enough for every frame. With a `z` high above the land, the view is coarser and wider. */
  moveTo(x, y, z = null) {
    if (![x, y, z ?? 0].every(Number.isFinite)) throw new RangeError("Give a position in blocks.");
    this.#position = { x, y, z };
    const last = this.#planned;
    const moved = last ? Math.hypot(x - last.x, y - last.y, (z ?? 0) - (last.z ?? 0)) : Infinity;
    if (moved >= Math.min(this.#world.size, 64) / 4) this.#update();
  }

  /** As a chunk's, or null where the view does not have every block. */
  blockAt(x, y, z) {
    const { size } = this.#world;
    const { key } = new Square(CHUNK_ZOOM, Math.floor(x / size), Math.floor(y / size), size);
    return this.#pieces.held.get(key)?.chunk?.blockAt(x, y, z) ?? null;
  }

  /** z just above the land or the water, roughly where it is coarse; null where there is none. */
  topAt(x, y) {
    return this.#pieces.topAt(x, y);
  }

  /** Keeps a three.js scene or group filled with the land. */
  addTo(parent, THREE) {
    const objects = new Map();
    const add = (piece) => parent.add(objects.set(piece, createObject(THREE, piece)).get(piece));
    this.pieces.forEach(add);
    this.addEventListener("add", ({ detail }) => add(detail));
    this.addEventListener("remove", ({ detail }) => {
      disposeObject(objects.get(detail));
      objects.delete(detail);
    });
    return this;
  }

  /** Waits until all has come or failed. While the server is away, it goes on waiting. */
  async settled() {
    while (this.pending) {
      await new Promise((go) => this.addEventListener("change", go, { once: true }));
    }
  }

  close() {
    this.#position = this.#planned = this.#offline = null;
    this.#mesher?.close();
    this.#mesher = null;
    this.#update();
  }

  #update() {
    this.#planned = this.#position;
    this.#wanted = new Map(this.#plan().map((want) => [want.square.key, want]));
    for (const [key, { cells, controller }] of this.#loading) {
      if (this.#wanted.get(key)?.cells === cells) continue;
      controller.abort();
      this.#loading.delete(key);
    }
    for (const notes of [this.#later, this.#costs]) {
      for (const key of notes.keys()) if (!this.#wanted.has(key)) notes.delete(key);
    }
    const { held } = this.#pieces;
    const wanted = [...this.#wanted.values()].filter(({ cells }) => cells);
    const missing = wanted.filter(({ square, cells }) => held.get(square.key)?.cells !== cells);
    this.#evict(missing.filter(({ square }) => !held.has(square.key)));
    this.#pieces.show();

    const noteOf = ({ square }) => this.#later.get(square.key);
    const open = [...new Set([...missing, ...wanted.filter(noteOf)])];
    const notes = open.map(noteOf);
    this.pending = notes.filter((note) => !note || note.isPending).length;
    if (!open.length) this.#offline = null; // nothing would show that it is back
    this.error = this.#offline?.error ?? notes.find((note) => note?.error)?.error ?? null;
    this.#request(open);
    this.dispatchEvent(new Event("change"));
  }

  /** What does not fit the memory is made coarse, or left out, the farthest first. */
  #plan() {
    if (!this.#position || !this.#mesher) return [];
    const [world, { x, y, z }, { held }] = [this.#world, this.#position, this.#pieces];
    const point = {
      x,
      y,
      altitude: z === null ? 0 : Math.max(z - (this.topAt(x, y) ?? z) - LOW_FLIGHT, 0),
    };
    const horizon = world.horizon && Math.max(world.horizon, 8 * point.altitude);
    this.reach = Math.max(horizon, world.radius * world.size);
    const chunks = planChunks(point, world, (key) => held.get(key)?.cells);
    const all = [...chunks, ...planTiles(point, world, horizon)];
    const cost = ({ square }, kind) => this.#costs.get(square.key)?.[kind] ?? 0;
    let [asked, granted] = [0, 0];
    for (const want of all.sort((a, b) => a.distance - b.distance)) {
      asked += cost(want, "coarse");
      if (asked <= COARSE_SHARE * world.memory) granted = asked;
      else want.cells = 0;
    }
    for (const want of chunks.filter(({ cells }) => cells === Infinity)) {
      granted += cost(want, "detail");
      if (granted > world.memory) want.cells = cellsAt(want.distance, world);
    }
    return all;
  }

  /** A piece that is not wanted stays, if there is room, while it stands in for one that is. */
  #evict(absent) {
    const { held } = this.#pieces;
    const spare = [...held].filter(([key, { cells }]) => this.#wanted.get(key)?.cells !== cells);
    for (const [key, { square }] of spare) {
      const standsIn = () => absent.some((want) => want.square.overlaps(square));
      if (!this.#wanted.get(key)?.cells && !standsIn()) this.#pieces.delete(key);
    }
    for (const [key] of spare) if (this.bytes > this.#world.memory) this.#pieces.delete(key);
  }

  #request(wants) {
    const [now, free] = [performance.now(), { ...AT_ONCE }];
    const laneOf = ({ zoom }) => (zoom === CHUNK_ZOOM ? "chunks" : "tiles");
    for (const { square } of this.#loading.values()) free[laneOf(square)]--;
    let next = Infinity;
    const dueAt = ({ square }) => this.#later.get(square.key)?.at ?? 0;
    for (const want of wants.sort((a, b) => dueAt(a) - dueAt(b))) {
      const due = Math.max(dueAt(want), this.#offline?.at ?? 0);
      if (this.#loading.has(want.square.key)) continue;
      if (due > now) next = Math.min(next, due);
      else if (free[laneOf(want.square)]-- > 0) this.#load(want);
    }
    clearTimeout(this.#timer);
    if (next < Infinity) this.#timer = setTimeout(() => this.#update(), next - now + 1);
    // Land that could only be refined does not keep Node from ending.
    if (!this.pending) this.#timer?.unref?.();
  }

  async #load({ square, cells }) {
    const [{ key, zoom, column, row, side }, controller] = [square, new AbortController()];
    const kind = cells === Infinity ? "blocks" : zoom === CHUNK_ZOOM ? "columns" : "smooth";
    // Stored chunks would add little to a preview, and take far longer to draw.
    const show = kind === "smooth" && this.#world.hasPreview ? "preview" : "all";
    const coarse = `coarse/${key}.tgc?cells=${cells}&show=${show}&`;
    const path = kind === "blocks" ? `chunks/${column}/${row}.tgc?` : coarse;
    const after = (ms, more) => ({ at: performance.now() + ms, ...more });
    this.#loading.set(key, { square, cells, controller });
    try {
      const url = new URL(`v1/${path}${this.query}`, this.#base);
      const { bytes, headers } = await ask(url, controller.signal);
      this.#offline = null;
      const built = await this.#mesher.run({ bytes, kind, side }, controller.signal);
      controller.signal.throwIfAborted();
      this.#receive({ square, cells, ...built });

      // Samples and stored chunks come bit by bit.
      const state = headers.get("Tile-State");
      if (state === "failed")
        throw new Error("Some far land failed. The server's log has the cause.");
      if (state === "building" || state === "partial") {
        this.#later.set(key, after(WAIT_MS[state], { isPending: state === "building" }));
      } else if (this.#pieces.held.get(key)?.cells === cells) this.#later.delete(key);
      else this.#later.set(key, after(WAIT_MS.partial)); // it was empty, and is still missing
    } catch (error) {
      if (controller.signal.aborted) return;
      if (error.isOffline) this.#offline = after(WAIT_MS.offline, { error });
      else if (error.retryMs) this.#later.set(key, after(error.retryMs, { isPending: true }));
      else this.#later.set(key, after(WAIT_MS.failed, { error }));
    }
    this.#loading.delete(key);
    this.#update();
  }

  #receive(entry) {
    const { square, chunk, surface } = entry;
    if (surface && !surface.known.includes(1)) return; // whatever lies under it stays in sight
    this.#pieces.put(entry);
    const cost = { [chunk ? "detail" : "coarse"]: entry.bytes };
    this.#costs.set(square.key, { ...this.#costs.get(square.key), ...cost });
  }
}
