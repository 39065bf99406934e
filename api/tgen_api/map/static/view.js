// What is being looked at. The URL's fragment holds it, so that it can be shared.

import { parseNumbers, showError } from "./dom.js";
import { CHUNK_ZOOM, contains } from "./geometry.js";

/** An unsigned 32-bit seed from its signed or unsigned text. */
export function parseSeed(text) {
  const seed = /^\s*[-+]?\d+\s*$/.test(text) ? Number(text) : NaN;
  if (!(seed >= -(2 ** 31) && seed < 2 ** 32)) {
    throw new Error("A seed is a whole number from -2147483648 to 4294967295.");
  }
  return seed >>> 0;
}

export class View {
  #listeners = [];
  #saveTimer;

  constructor(catalogue) {
    this.catalogue = catalogue;
    Object.assign(this, this.#fromUrl(location.href));
    // By now a late save may have put the old view back into `location`.
    addEventListener("hashchange", ({ newURL }) => this.set(this.#fromUrl(newURL)));
    this.#save();
  }

  /** The query that names this view's terrain. */
  get world() {
    return { profile: this.profile.name, seed: this.seed, post: this.post };
  }

  get comparing() {
    return this.compare && Boolean(this.post);
  }

  /** Where a profile's map opens. */
  startOf({ home: [x, y] }) {
    return { x: x + 0.5, y: y + 0.5, zoom: CHUNK_ZOOM };
  }

  /** Call `listener` now, and whenever one of `keys` changes. */
  watch(keys, listener) {
    this.#listeners.push({ keys, listener });
    listener();
  }

  set(values) {
    const differs = (key) => JSON.stringify(this[key]) !== JSON.stringify(values[key]);
    const changed = Object.keys(values).filter(differs);
    Object.assign(this, values);
    for (const { keys, listener } of this.#listeners) {
      if (keys.some((key) => changed.includes(key))) listener();
    }
    // Safari refuses more than a few changes of the URL a second.
    clearTimeout(this.#saveTimer);
    this.#saveTimer = setTimeout(() => this.#save(), 150);
  }

  #save() {
    const fields = {
      ...this.world,
      at: [this.x, this.y].map((chunks) => Number(chunks.toFixed(4))),
      zoom: this.zoom,
      layer: this.layer === "colour" ? null : this.layer,
      compare: this.comparing ? 1 : null,
      grid: this.grid ? 1 : null,
      entities: this.markers ? 1 : null,
      chunk: this.chunk,
    };
    const query = new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== null));
    history.replaceState(null, "", `#${String(query).replaceAll("%2C", ",")}`);
  }

  #fromUrl(url) {
    const query = new URLSearchParams(new URL(url).hash.slice(1));
    const { profiles, posts, default_seed: defaultSeed, live } = this.catalogue;
    const numbers = (key, count) => parseNumbers(query.get(key) ?? "", count);
    const served = (key, names) => {
      const name = query.get(key);
      if (!name || names.includes(name)) return name || null;
      showError(new Error(`The link asks for the ${key} “${name}”, which this map does not have.`));
      return null;
    };

    const name = served(
      "profile",
      profiles.map((profile) => profile.name),
    );
    const profile = profiles.find((each) => each.name === name) ?? profiles[0];
    const start = this.startOf(profile);
    const [x, y] = numbers("at", 2) ?? [start.x, start.y];
    const chunk = numbers("chunk", 2)?.map(Math.floor);
    let seed = defaultSeed >>> 0;
    try {
      if (live && query.has("seed")) seed = parseSeed(query.get("seed"));
    } catch (error) {
      showError(error);
    }
    return {
      profile,
      seed,
      post: live ? served("post", posts) : (posts[0] ?? null),
      x,
      y,
      zoom: Math.round(numbers("zoom", 1)?.[0] ?? start.zoom),
      layer: query.get("layer") === "height" ? "height" : "colour",
      compare: live && query.get("compare") === "1",
      grid: query.get("grid") === "1",
      markers: query.get("entities") === "1",
      chunk: chunk && contains(profile.bounds, ...chunk) ? chunk : null,
    };
  }
}
