// The icons of landmarks. Profiles name their own landmarks, so a word in the name picks one.

import { element } from "./dom.js";
import { ownColour } from "./layers.js";

const SVG = "http://www.w3.org/2000/svg";
const BY_WORD = [
  [/village|town|city/, "houses", "#ffd166"],
  [/lighthouse|beacon/, "beacon", "#ff9d8a"],
  [/tower|outpost|castle|fort|stronghold/, "tower", "#d5dbe4"],
  [/pyramid|temple|monument/, "pyramid", "#f2b36b"],
  [/cabin|hut|house|mansion|igloo/, "cabin", "#c9e59a"],
  [/circle|ruin|portal/, "stones", "#d7a6ff"],
  [/lake|pond|well|spring/, "drop", "#8fd3ff"],
];

/** One of the symbols in index.html. */
export function symbol(id) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS(SVG, tag));
  use.setAttribute("href", `#${id}`);
  svg.append(use);
  return svg;
}

/** A name with no known word gets its first letter, in a colour of its own. */
export function landmarkIcon(name) {
  const [, id, colour] = BY_WORD.find(([word]) => word.test(name.toLowerCase())) ?? [];
  const icon = element("i", { className: "badge" }, id ? symbol(id) : ([...name][0] ?? ""));
  const hash = [...name].reduce((sum, letter) => (31 * sum + letter.codePointAt(0)) | 0, 0);
  icon.style.background = colour ?? `color-mix(in srgb, ${ownColour(hash)}, white 40%)`;
  return icon;
}
