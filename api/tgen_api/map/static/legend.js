// What the colours mean: the chosen layer's key, and the profile's blocks by their roles.

import { byId, element } from "./dom.js";
import { formatNumber, ownColour } from "./layers.js";

const ROLES = { ground: "Ground", water: "Water", plant: "Plants", building: "Buildings" };
const MOST_MARKS = 6;

export function showLegend({ view }) {
  view.watch(["layer", "profile", "post"], () => {
    const { ramp, categories, description } = view.shownLayer;
    const colourOf = ({ id, colour }) => colour ?? ownColour(id);
    const parts = [
      ramp && createRamp(ramp),
      categories && createList(categories.map((each) => ({ ...each, colour: colourOf(each) }))),
      description && element("p", { className: "quiet" }, description),
    ];
    byId("key").replaceChildren(...parts.filter(Boolean));
  });

  view.watch(["profile"], () => {
    const { blocks, sea_level: sea } = view.profile;
    const groups = Object.entries(ROLES).flatMap(([role, title]) => {
      const kinds = blocks.filter((block) => block.role === role);
      return kinds.length ? [element("h3", {}, title), createList(kinds)] : [];
    });
    byId("blocks").replaceChildren(...groups);
    byId("sea-level").textContent =
      sea === null ? "This world has no sea level." : `The sea reaches up to z = ${sea}.`;
  });
}

/** An entry with no colour is a block that has its own at each place. */
function createList(entries) {
  const rows = entries.map(({ name, colour }) => {
    const swatch = element("i", { className: "swatch colour", hidden: !colour });
    swatch.style.background = colour;
    const words = name.split(/(?<=_)/).flatMap((word) => [word, element("wbr", {})]);
    return element("li", {}, swatch, element("span", {}, ...words));
  });
  return element("ul", { className: "legend" }, ...rows);
}

/** The stops are evenly spaced, whatever their values. */
function createRamp(stops) {
  const bar = element("i", {});
  bar.style.background = `linear-gradient(90deg, ${stops.map(({ colour }) => colour).join()})`;
  const stride = Math.ceil(stops.length / MOST_MARKS);
  const marks = stops.map(({ value }, index) => {
    return element("span", {}, index % stride ? "" : formatNumber(value));
  });
  return element("div", { className: "ramp" }, bar, element("p", {}, ...marks));
}
