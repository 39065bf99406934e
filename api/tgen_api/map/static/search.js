// The search for places or seeds round the map's centre. Each result is a link.

import { isPhone, showControls, viewOfPlace, viewOfRect } from "./cards.js";
import { byId, counted, dotted, element } from "./dom.js";
import { markField, onPress, onSubmit, readField, showChoices } from "./forms.js";
import { CHUNK_ZOOM, clamp, middleBlockOf, placeOfBlock } from "./geometry.js";
import { formatNumber } from "./layers.js";
import { linkTo } from "./link.js";
import { showError } from "./messages.js";
import { requestJson } from "./requests.js";
import { parseSeed, queryOf } from "./worlds.js";

const HITS_AT_ONCE = 20;
const KINDS = {
  places: { label: "Places", unit: "chunk", radius: 50 },
  seeds: { label: "Seeds", unit: "seed", radius: 1 },
};

export function bindSearch({ view, operator }) {
  let kind;
  let search = null;

  function choose(chosen) {
    kind = chosen;
    const choices = Object.entries(KINDS).map(([value, { label }]) => ({ value, label }));
    showChoices(byId("sought"), choices, kind, choose);
    byId("radius").value = KINDS[kind].radius;
    byId("seeds").parentNode.hidden = kind !== "seeds";
  }

  choose("places");
  onSubmit(byId("new-search"), () => {
    const wanted = readForm(view, kind);
    search?.stop();
    search = new Search(view, operator, kind, wanted);
    search.run();
  });
  onPress(byId("search-on"), () => void (search.isRunning ? search.stop() : search.run()));

  const listNames = () => byId("find").open && showNames(view.profile).catch(showError);
  byId("find").addEventListener("toggle", listNames);
  view.watch(["profile"], listNames);
}

function readForm(view, kind) {
  const { bounds, name: profile } = view.profile;
  const where = readField(byId("where"), (text) => {
    if (!text.trim()) throw new Error("Give a condition, such as max(height) > 60.");
    return text;
  });
  const radius = readField(byId("radius"), (text) => {
    if (!/^\s*\d{1,9}\s*$/.test(text)) throw new Error("The radius is a whole number of chunks.");
    return Number(text);
  });
  const center = [view.x, view.y].map((at, axis) => {
    return clamp(Math.floor(at), bounds[axis], bounds[axis + 2]);
  });
  const wanted = { profile, options: view.options, center, radius, where };
  wanted.estimate = byId("estimate").checked;
  if (kind === "places") return { ...wanted, seed: view.seed };
  return { ...wanted, seeds: readField(byId("seeds"), (text) => parseSeeds(text, view.profile)) };
}

/** They stay as typed: -5 to 5 is a range, which their unsigned spellings are not. */
function parseSeeds(text, profile) {
  const range = /^\s*(-?\d+)\s*(?:\.{2,3}|…|to|[-–,\s])\s*(-?\d+)\s*$/.exec(
    text.replaceAll("−", "-"),
  );
  if (!range) throw new Error("Give the first and the last seed, such as 1..1000.");
  const seeds = range.slice(1);
  seeds.forEach((seed) => parseSeed(seed, profile));
  if (BigInt(seeds[0]) > BigInt(seeds[1])) throw new Error("Give the lower seed first.");
  return seeds.map((seed) => String(BigInt(seed)));
}

async function showNames({ name: profile }) {
  const { layers, things } = await requestJson(`v1/search/measures?${queryOf({ profile })}`);
  const rows = [
    ["min, max, mean, share", Object.keys(layers)],
    ...Object.entries(layers).map(([name, categories]) => [`${name} ==`, categories]),
    ["count", things],
  ].filter(([, names]) => names?.length);
  const parts = rows.flatMap(([use, names]) => [
    element("dt", {}, use),
    element("dd", {}, names.join(", ")),
  ]);
  byId("measures").replaceChildren(...parts);
}

class Search {
  #running = null;
  #counts = { done: 0, searched: 0, failed: 0, total: null };
  /** The hits that lie beyond a failure, and so come again when the search goes on. */
  #ahead = new Set();

  constructor(view, operator, kind, wanted) {
    Object.assign(this, { view, operator, kind, wanted, world: view.world, profile: view.profile });
    byId("hits").replaceChildren();
  }

  get isRunning() {
    return this.#running !== null;
  }

  /** From where it last stopped, or from its first failure. */
  async run() {
    const { signal } = (this.#running = new AbortController());
    const limit = HITS_AT_ONCE + this.#ahead.size;
    const body = { ...this.wanted, skip: this.#counts.done, limit };
    this.#report();
    try {
      for await (const line of this.operator.stream(`v1/search/${this.kind}`, body, signal)) {
        this.#take(line);
      }
    } catch (error) {
      const field = /^The (area|radius)/.test(error.message) ? "radius" : "where";
      if (error.status === 422) markField(byId(field), error.message);
      showError(error, { seconds: 30, owner: byId("new-search") });
    }
    if (!signal.aborted) this.stop();
  }

  stop() {
    this.#running?.abort();
    this.#running = null;
    this.#report();
  }

  #take(line) {
    const { type, done, reached, searched, failed, total } = line;
    this.#counts = { done, searched, failed, total };
    if (type === "hit") {
      if (!this.#ahead.has(reached)) byId("hits").append(this.#createHit(line));
      if (reached > done) this.#ahead.add(reached);
      else this.#ahead.delete(reached);
    }
    if (type === "error") throw new Error(line.detail);
    if (type === "end" && failed) {
      const many = counted(failed, KINDS[this.kind].unit);
      throw new Error(`${many} failed, and could not be measured. ${line.cause}`);
    }
    this.#report();
  }

  #report() {
    const { done, searched, failed, total } = this.#counts;
    const found = byId("hits").children.length;
    const part =
      total && `${searched.toLocaleString("en")} of ${counted(total, KINDS[this.kind].unit)}`;
    byId("search-status").hidden = total === null && !this.isRunning;
    byId("searched").textContent =
      total === null ? "Starting…" : dotted(`${found} found`, part, failed && `${failed} failed`);
    Object.assign(byId("search-progress"), { max: total ?? 1, value: searched });
    const more = searched + failed === total ? "Retry" : "Find more";
    byId("search-on").textContent = this.isRunning ? "Stop" : more;
    byId("search-on").hidden = done === total;
  }

  #createHit({ seed, x, y, measures, estimated }) {
    const { view, profile, kind } = this;
    const world = { ...this.world, seed: String(seed) };
    const mark = middleBlockOf([x, y], profile);
    const place = placeOfBlock(mark, profile);
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      if (isPhone()) showControls(false);
      const reach = kind === "seeds" ? this.wanted.radius : 0;
      const area = [x - reach, y - reach, x + reach, y + reach];
      const sight = reach ? viewOfRect(area, profile, CHUNK_ZOOM) : viewOfPlace(place, CHUNK_ZOOM);
      view.set({ ...view.choiceOf(world), ...sight, mark, chunk: null });
    };
    const title = kind === "seeds" ? `Seed ${seed}` : `Chunk ${x}, ${y}`;
    const figures = Object.entries(measures).map(([name, value]) => {
      const label = estimated.includes(name) ? " (estimate)" : "";
      return `${name} = ${value === null ? "none" : formatNumber(value)}${label}`;
    });
    return element(
      "li",
      {},
      element("a", { href: linkTo(world, place, mark), onclick }, title),
      element("p", { className: "quiet" }, dotted(...figures)),
    );
  }
}
