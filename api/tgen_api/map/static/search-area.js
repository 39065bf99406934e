// The square that a search covers, and its outline. It follows the map only until it is used or
// typed, so that opening a result does not move the next search.

import * as L from "leaflet";
import { byId, parseNumbers } from "./dom.js";
import { fillField, readField } from "./forms.js";
import { clamp, contains, cornersOf, describeBounds, overlapOf } from "./geometry.js";

export class SearchArea {
  #outline = L.rectangle(cornersOf([0, 0, 0, 0]), { className: "search-area", interactive: false });
  #isFixed = false;
  #profileName = null;

  constructor({ map, view, operator }, onChange) {
    Object.assign(this, { map, view, operator });
    byId("centre").addEventListener("input", () => this.fix());
    byId("centre-here").onclick = () => {
      this.#centreOnMap();
      onChange();
    };
    view.watch(["profile", "x", "y"], () => {
      const centre = parseNumbers(byId("centre").value, 2) ?? [];
      const isLost =
        view.profile.name !== this.#profileName || !contains(view.profile.bounds, ...centre);
      this.#profileName = view.profile.name;
      if (isLost && !byId("centre").ariaInvalid) this.#isFixed = false;
      if (!this.#isFixed) this.#centreOnMap();
      this.draw();
    });
  }

  fix() {
    this.#isFixed = true;
  }

  /** Its `center` and `radius`. `read` is `readField`, or one that marks nothing. */
  read(read = readField) {
    const { bounds } = this.view.profile;
    const center = read(byId("centre"), (text) => {
      const chunk = parseNumbers(text, 2)?.map(Math.floor);
      if (!chunk) throw new Error("Give the centre as two numbers: x, y.");
      if (contains(bounds, ...chunk)) return chunk;
      throw new Error(`That centre is off the map, where ${describeBounds(bounds)}.`);
    });
    const radius = read(byId("radius"), (text) => {
      if (!/^\s*\d{1,9}\s*$/.test(text)) throw new Error("The radius is a whole number of chunks.");
      return Number(text);
    });
    return { center, radius };
  }

  draw() {
    const area =
      byId("find").open && this.operator.isUnlocked && quietly((read) => this.read(read));
    if (!area) return void this.#outline.remove();
    this.#outline.setBounds(cornersOf(rectOf(area, this.view.profile))).addTo(this.map);
  }

  #centreOnMap() {
    const { x, y, profile } = this.view;
    const inside = (at, axis) =>
      clamp(Math.floor(at), profile.bounds[axis], profile.bounds[axis + 2]);
    fillField(byId("centre"), [x, y].map(inside).join(", "));
  }
}

export function rectOf({ center: [x, y], radius }, { bounds }) {
  return overlapOf([x - radius, y - radius, x + radius, y + radius], bounds);
}

/** What `reading` makes of some fields, or null if one is wrong. None is marked. */
export function quietly(reading) {
  try {
    return reading((field, parse) => parse(field.value));
  } catch {
    return null;
  }
}
