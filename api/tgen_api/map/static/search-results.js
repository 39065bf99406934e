// One search's list: what was asked, how far it has come, what failed, and a link to each hit.

import { isPhone, showControls, viewOfPlace, viewOfRect } from "./cards.js";
import { byId, counted, dotted, element, reveal } from "./dom.js";
import { CHUNK_ZOOM, middleBlockOf, placeOfBlock } from "./geometry.js";
import { formatNumber } from "./layers.js";
import { linkTo } from "./link.js";
import { showError } from "./messages.js";
import { rectOf } from "./search-area.js";
import { nameOf } from "./worlds.js";

const HITS_AT_ONCE = 20;
const MOST_FAILURES_NAMED = 5;
const UNITS = { places: "chunk", seeds: "seed" };

export class Results {
  #running = null;
  #isShown = false;
  #isClosed = false;
  #isCurrent = true;
  #counts = { done: 0, searched: 0, failed: 0, total: 0 };
  /** By their place in the search. Those beyond a failure come again when it goes on. */
  #hits = new Map();
  #failure = "";
  #hint = "";

  constructor({ view, operator }, { kind, body }) {
    Object.assign(this, { view, operator, kind, body, world: view.world, profile: view.profile });
  }

  get isRunning() {
    return this.#running !== null;
  }

  /** From where it last stopped, or from its first failure. It settles once the server accepts. */
  async start() {
    const running = new AbortController();
    const { done } = this.#counts;
    const again = this.body.sort ? 0 : [...this.#hits.keys()].filter((at) => at > done).length;
    const body = { ...this.body, skip: done, limit: HITS_AT_ONCE + again };
    const lines = this.operator.stream(`v1/search/${this.kind}`, body, running.signal);
    const { value: first } = await lines.next();
    if (this.#isClosed) return running.abort();
    this.#running = running;
    this.#failure = "";
    this.#take(first);
    this.#follow(lines, running.signal);
  }

  stop() {
    this.#running?.abort();
    this.#running = null;
    this.#report();
  }

  show() {
    const { body, world, profile } = this;
    const { where, sort, estimate, seeds, center, radius } = body;
    const order = sort?.replace(/(.*) (asc|desc)$/s, (_, measure, way) => {
      return `${way === "asc" ? "lowest" : "highest"} ${measure} first`;
    });
    const name = nameOf(seeds ? { ...world, seed: `seeds ${seeds.join("..")}` } : world);
    byId("results-condition").textContent = where;
    byId("results-world").textContent = dotted(name, order, estimate && "estimate");
    byId("results-area").textContent = `radius ${radius} round ${center.join(", ")}`;
    byId("results-area").onclick = () =>
      this.#go(world, () => viewOfRect(rectOf(body, profile), profile, CHUNK_ZOOM));
    byId("hits").replaceChildren();
    byId("results").hidden = false;
    this.#isShown = true;
    this.#list();
    this.#report();
    reveal(byId("results"));
  }

  close() {
    this.#isShown = false;
    this.#isClosed = true;
    this.stop();
  }

  /** It can go on only while the form and the world still say the same. */
  compareWith(wanted) {
    this.#isCurrent = JSON.stringify(wanted?.body) === JSON.stringify(this.body);
    this.#report();
  }

  async #follow(lines, signal) {
    try {
      for await (const line of lines) this.#take(line);
    } catch (error) {
      if (!signal.aborted) this.#failure = `The search stopped. ${error.message}`;
      showError(error, { owner: byId("new-search") });
    }
    if (!signal.aborted) this.stop();
  }

  #take(line) {
    const { type, done, reached, searched, failed, total } = line;
    this.#counts = { done, searched, failed, total };
    if (type === (this.body.sort ? "best" : "hit") && !this.#hits.has(reached)) {
      this.#hits.set(reached, { ...line, node: this.#createHit(line) });
      this.#list();
    }
    if (type === "error") throw new Error(line.detail);
    if (type === "end") this.#hint = line.hint ?? "";
    if (type === "end" && failed) this.#failure = this.#describeFailures(line);
    this.#report();
  }

  #describeFailures({ failed, failures, cause }) {
    const names = failures.slice(0, MOST_FAILURES_NAMED).map(({ seed, x, y }) => {
      return this.kind === "seeds" ? seed : `(${x}, ${y})`;
    });
    if (failed > names.length) names.push("…");
    const many = counted(failed, UNITS[this.kind]);
    return `${many} could not be measured: ${names.join(", ")}. ${cause}`;
  }

  /** Rows that are listed already stay where they are, so that a click on one is not lost. */
  #list() {
    if (!this.#isShown) return;
    const sign = this.body.sort?.endsWith(" desc") ? -1 : 1;
    // A distance with no score is further than the search looked.
    const cost = ({ score }) => (this.body.sort ? sign * (score ?? Number.MAX_VALUE) : 0);
    const hits = [...this.#hits.values()].sort(
      (a, b) => cost(a) - cost(b) || a.reached - b.reached,
    );
    for (const { reached, node } of this.body.sort ? hits.splice(HITS_AT_ONCE) : []) {
      this.#hits.delete(reached);
      node.remove();
    }
    hits.forEach(({ node }, index) => {
      if (!node.isConnected) byId("hits").insertBefore(node, byId("hits").children[index] ?? null);
    });
  }

  #report() {
    if (!this.#isShown) return;
    const { done, searched, failed, total } = this.#counts;
    const { size } = this.#hits;
    byId("searched").textContent = dotted(
      this.body.sort && size === HITS_AT_ONCE ? `The best ${size}` : `${size} found`,
      `${searched.toLocaleString("en")} of ${counted(total, UNITS[this.kind])}`,
      failed && `${failed} failed`,
    );
    Object.assign(byId("search-progress"), { max: total, value: searched });
    const more = searched + failed === total ? "Retry" : "Find more";
    byId("search-on").textContent = this.isRunning ? "Stop" : more;
    byId("search-on").hidden = !this.isRunning && (done === total || !this.#isCurrent);
    byId("search-failure").textContent = this.#failure;
    const outdated = "The form or the world has changed since this list. Search again for that.";
    byId("search-advice").textContent = this.#isCurrent ? this.#hint : outdated;
  }

  #createHit({ seed, x, y, measures, estimated, beyond, at }) {
    const { profile, kind } = this;
    const world = { ...this.world, seed: String(seed) };
    const goTo = (mark) => {
      this.#go(world, () => ({ ...viewOfPlace(placeOfBlock(mark, profile), CHUNK_ZOOM), mark }));
    };
    const spots = Object.entries(at);
    const mark = spots[0]?.[1] ?? middleBlockOf([x, y], profile);
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      if (spots.length || kind === "places") return goTo(mark);
      this.#go(world, () => viewOfRect(rectOf(this.body, profile), profile, CHUNK_ZOOM));
    };
    const title = kind === "seeds" ? `Seed ${seed}` : `Chunk ${x}, ${y}`;
    const figures = Object.entries(measures).map(([name, value]) => {
      const shown = value === null ? "none" : formatNumber(value);
      const label = estimated.includes(name) ? " (estimate)" : "";
      return `${name} ${name in beyond ? `> ${beyond[name]}` : `= ${shown}`}${label}`;
    });
    const others = spots.map(([name, block]) => {
      const title = `Ring block ${block.join(", ")}`;
      return element("button", { className: "link", title, onclick: () => goTo(block) }, name);
    });
    return element(
      "li",
      {},
      element("a", { href: linkTo(world, placeOfBlock(mark, profile), mark), onclick }, title),
      ...figures.map((text) => element("p", { className: "quiet" }, text)),
      element("div", { className: "quiet" }, ...(others.length > 1 ? others : [])),
    );
  }

  /** `sight` is asked once the controls are out of the way. */
  #go(world, sight) {
    if (isPhone()) showControls(false);
    this.view.set({ ...this.view.choiceOf(world), mark: null, chunk: null, ...sight() });
  }
}
