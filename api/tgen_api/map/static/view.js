// What is being looked at. The URL's fragment holds it, so that it can be shared, and Back works.

import { contains } from "./geometry.js";
import { layersOf } from "./layers.js";
import { prepareLink, readLink, startOf, writeLink } from "./link.js";
import { clearNotice, showError } from "./messages.js";
import { optionsOf, processorOf } from "./worlds.js";

// Safari refuses more than a few changes of the URL a second.
const SAVE_MS = 150;
const MOST_PROBLEMS = 4;

/** The keys whose change means other terrain. */
export const WORLD_KEYS = ["profile", "seed", "options", "post"];

export class View {
  #source;
  #listeners = [];
  #saveTimer = null;
  #isDrifting = false;
  /** Settles once the last choice is in force. */
  pending = null;

  constructor(source) {
    this.#source = source;
    this.catalogue = source.catalogue;
    this.#follow(location.href);
    // By now a late save may have put the old view back into `location`.
    addEventListener("hashchange", async ({ newURL }) => {
      await prepareLink(newURL, source);
      this.#follow(newURL);
    });
  }

  get world() {
    return { profile: this.profile.name, seed: this.seed, options: this.options, post: this.post };
  }

  /** What `/v1/profiles` says of the world's post-processor, or null. */
  get processor() {
    return processorOf(this.catalogue, this.post);
  }

  get layers() {
    return layersOf(this.profile, this.processor);
  }

  get shownLayer() {
    return this.layers.find(({ name }) => name === this.layer);
  }

  get comparing() {
    return this.compare && Boolean(this.post);
  }

  /** The values that choose a world, such as a job's, or null if this map lacks it. */
  choiceOf({ profile: name, seed, options, post }) {
    const profile = this.catalogue.profiles.find((each) => each.name === name);
    const isServed = profile && (post === null || processorOf(this.catalogue, post));
    return isServed
      ? { profile, seed: String(seed), options: optionsOf(profile, options), post }
      : null;
  }

  /** The world on one side of the divider: "raw", or null for the other. */
  worldOn(side) {
    return this.comparing && side === "raw" ? { ...this.world, post: null } : this.world;
  }

  /** Call `listener` now, and whenever one of `keys` changes. */
  watch(keys, listener) {
    this.#listeners.push({ keys, listener });
    listener();
  }

  /** A choice or a jump, which is one step for Back. */
  set(values) {
    // Options may move the edge of the world, and nothing beyond it should be asked for.
    const next = { ...this, ...values };
    const profile = this.#source.profileOf(next);
    if (!profile) {
      this.pending = this.#source.learnBounds(next).then(() => this.set(values), showError);
      return;
    }
    const isResized = values.options && profile.bounds_depend_on.length;
    const isOutside = isResized && !contains(profile.bounds, ...[next.x, next.y].map(Math.floor));
    const home = { ...startOf(profile), zoom: next.zoom, chunk: null, mark: null };
    if (this.#saveTimer) this.#saveDrift();
    this.#apply({ ...values, profile, ...(isOutside && home) });
    if (this.#save("pushState")) this.#isDrifting = false;
  }

  /** A pan, a zoom or a slide. A run of these is one step. */
  drift(values) {
    this.#apply(values);
    clearTimeout(this.#saveTimer);
    this.#saveTimer = setTimeout(() => this.#saveDrift(), SAVE_MS);
  }

  /** More of the step that was just made. */
  amend(values) {
    this.#apply(values);
    this.#save("replaceState");
  }

  #follow(url) {
    const { values, problems } = readLink(url, this.#source);
    this.#isDrifting = false;
    this.amend(values);
    clearNotice(null);
    if (!problems.length) return;
    showError(new Error(problems.slice(0, MOST_PROBLEMS).join(" ")), { seconds: 30 });
  }

  #apply(values) {
    const lastName = this.profile?.name;
    const differs = (key) => JSON.stringify(this[key]) !== JSON.stringify(values[key]);
    const changed = Object.keys(values).filter(differs);
    Object.assign(this, values);
    // The landmarks and the layer may be ones that only the last world had.
    if (this.profile.name !== lastName && !values.landmarks) {
      this.landmarks = this.profile.preview.landmarks;
    }
    if (!this.shownLayer) {
      this.layer = "colour";
      changed.push("layer");
    }
    for (const { keys, listener } of this.#listeners) {
      if (keys.some((key) => changed.includes(key))) listener();
    }
  }

  #saveDrift() {
    if (this.#save(this.#isDrifting ? "replaceState" : "pushState")) this.#isDrifting = true;
  }

  /** Returns whether the URL has changed. */
  #save(method) {
    clearTimeout(this.#saveTimer);
    this.#saveTimer = null;
    const link = writeLink(this);
    if (link === location.hash) return false;
    history[method](null, "", link);
    return true;
  }
}
