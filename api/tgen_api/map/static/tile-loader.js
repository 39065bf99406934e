// Fetches tiles: those in sight only, nearest the centre first, and again while they may change.

import { setHint } from "./messages.js";
import { OfflineError, connection, request } from "./requests.js";

// Browsers open six connections to a host. Two stay free for the read-out and the chunk panel.
const AT_ONCE = 4;
const TICK_MS = 250;
const HURRY_MS = 4000;

/** Seconds until a tile is asked for again, by the state that it came in. */
const REFRESH = { complete: Infinity, building: 0, partial: 10, failed: 10, error: 4 };
const REFRESH_IN_A_HURRY = { ...REFRESH, partial: 1, failed: 1 };

const HINTS = {
  ".preview[data-state=building]": "Sampling real chunks for this view, from coarse to fine…",
  ".preview[data-state=partial]":
    "Samples are missing: they failed, or the server's time for them is spent. Zoom in for chunks.",
  ".terrain[data-state=building]": "Drawing this view from the stored chunks…",
  ".preview[data-state=failed]": "The preview failed where it is red. The server's log says why.",
  ".terrain[data-state=failed]": "Red chunks failed. Open one to see why.",
};

export class TileLoader {
  #hurriedUntil = 0;
  #soon = null;
  #tiles = new Map();

  constructor(map) {
    this.map = map;
    map.on("moveend", () => this.#advanceSoon());
    connection.onReturn(() => this.hurry());
    setInterval(() => this.#advance(), TICK_MS);
  }

  /** Keep `node` showing a tile, as `TileLayer` describes it. `ready` is called once. */
  add(node, tile) {
    node.dataset.state = "pending";
    this.#tiles.set(node, { ...tile, node, askedAt: null });
    this.map.getContainer().ariaBusy = true;
    this.#advanceSoon();
  }

  remove(node) {
    this.#tiles.get(node)?.loading?.abort();
    this.#tiles.delete(node);
  }

  /** Chunks are arriving in the store: for a while, look for them often. */
  hurry() {
    this.#hurriedUntil = performance.now() + HURRY_MS;
  }

  /** After the rest of this change of view, which may yet remove the tiles. */
  #advanceSoon() {
    clearTimeout(this.#soon);
    this.#soon = setTimeout(() => this.#advance());
  }

  #advance() {
    const sight = this.map.getBounds();
    const inSight = [];
    for (const tile of this.#tiles.values()) {
      if (tile.isWanted() && sight.overlaps(tile.bounds)) inSight.push(tile);
      // Hanging up is what makes the server drop the work.
      else tile.loading?.abort();
    }

    const centre = sight.getCenter();
    const distance = (tile) => this.map.distance(centre, tile.bounds.getCenter());
    const isNew = (tile) => tile.node.dataset.state === "pending";
    const free = connection.isOffline ? 0 : AT_ONCE - inSight.filter((tile) => tile.loading).length;
    const due = inSight.filter((tile) => !tile.loading && this.#isDue(tile));
    due.sort(
      (a, b) =>
        isNew(b) - isNew(a) ||
        a.rank - b.rank ||
        a.askedAt - b.askedAt ||
        distance(a) - distance(b),
    );
    due.slice(0, Math.max(free, 0)).forEach((tile) => this.#load(tile));
    this.#explain(inSight);
  }

  #isDue({ node, askedAt, retrySeconds }) {
    if (askedAt === null) return true;
    const refresh = performance.now() < this.#hurriedUntil ? REFRESH_IN_A_HURRY : REFRESH;
    const seconds = retrySeconds ?? refresh[node.dataset.state];
    return !document.hidden && performance.now() >= askedAt + seconds * 1000;
  }

  async #load(tile) {
    tile.loading = new AbortController();
    const started = performance.now();
    try {
      const response = await request(tile.url, { signal: tile.loading.signal });
      await redraw(tile, response);
      const [before, state] = [tile.node.dataset.state, response.headers.get("Tile-State")];
      settle(tile, state ?? "complete");
      if (before === "failed" && state !== before) this.map.fire("recover");
      tile.askedAt = started;
      this.map.fire("tiledrawn");
    } catch (error) {
      if (!tile.loading.signal.aborted && !(error instanceof OfflineError)) {
        // A busy server is no failure, and a picture already drawn is worth keeping.
        if (!error.retrySeconds && !tile.drawn) settle(tile, "error");
        tile.askedAt = performance.now();
        tile.retrySeconds = error.retrySeconds ?? REFRESH.error;
        tile.error = error.retrySeconds ? null : error.message;
      }
    }
    tile.loading = null;
    this.#advance();
  }

  #explain(tiles) {
    const states = new Set(tiles.map((tile) => tile.node.dataset.state));
    const any = (selector) => tiles.some(({ node }) => node.matches(selector));
    for (const [selector, hint] of Object.entries(HINTS)) setHint(selector, any(selector) && hint);
    setHint("error", tiles.find((tile) => tile.error)?.error);
    const busy = states.has("pending") || states.has("building");
    this.map.getContainer().ariaBusy = busy;
  }
}

async function redraw(tile, { headers, body }) {
  const etag = headers.get("ETag");
  if (etag && etag === tile.etag) return;
  await tile.draw(body);
  Object.assign(tile, { etag, drawn: true });
}

function settle(tile, state) {
  const first = tile.node.dataset.state === "pending";
  tile.node.dataset.state = state;
  tile.retrySeconds = tile.error = null;
  if (first) tile.ready();
}
