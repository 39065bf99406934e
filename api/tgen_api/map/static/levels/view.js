// Which level is being looked at. As for terrain, the URL's fragment holds it.

import { readLevelLink, writeLevelLink } from "../link.js";
import { clearNotice, showError } from "../messages.js";

export class LevelView {
  #listeners = [];

  constructor(catalogue) {
    this.catalogue = catalogue;
    this.#follow(location.href);
    addEventListener("hashchange", ({ newURL }) => this.#follow(newURL));
  }

  get world() {
    return { profile: this.profile.name, seed: this.seed, options: this.options, post: null };
  }

  /** Call `listener` now, and whenever one of `keys` changes. */
  watch(keys, listener) {
    this.#listeners.push({ keys, listener });
    listener();
  }

  /** One step for Back. */
  set(values, method = "pushState") {
    const { profile = this.profile, seed = this.seed, options = this.options } = values;
    const layer = values.layer ?? (profile === this.profile ? this.layer : "tiles");
    const next = { profile, seed, options, layer };
    const differs = (key) => JSON.stringify(this[key]) !== JSON.stringify(next[key]);
    const changed = Object.keys(next).filter(differs);
    Object.assign(this, next);
    const link = writeLevelLink(this);
    if (link !== location.hash) history[method](null, "", link);
    for (const { keys, listener } of this.#listeners) {
      if (keys.some((key) => changed.includes(key))) listener();
    }
  }

  /** Change some options, and keep the others. */
  goTo(changes) {
    const texts = Object.entries(changes).map(([name, value]) => [name, String(value)]);
    this.set({ options: { ...this.options, ...Object.fromEntries(texts) } });
  }

  #follow(url) {
    const { values, problems } = readLevelLink(url, this.catalogue);
    this.set(values, "replaceState");
    clearNotice(null);
    if (problems.length) showError(new Error(problems.slice(0, 4).join(" ")), { seconds: 30 });
  }
}
