// Help with writing a condition: examples, and menus. Both use only the `names` that
// `/v1/search/measures` gives for the world.

import { byId, parseNumbers, reveal } from "./dom.js";
import { fillField, onPress, readField } from "./forms.js";

const SIGNS = {
  ">": "more than",
  ">=": "at least",
  "<": "less than",
  "<=": "at most",
  "==": "exactly",
};
const WET = "water_depth > 0";

/** Names such as `minecraft:stone` need quotes. */
const quoted = (name) =>
  /^[a-z_]\w*( (?!(and|or|not)\b)[a-z]\w*)*$/.test(name) ? name : `"${name}"`;

const numberLayers = ({ layers }) => Object.keys(layers).filter((name) => !layers[name]);

/** The menus' groups of tests of columns. */
function landOf({ layers }, sea) {
  const heights = "ground" in layers ? [20, 60, 100, 150].map((up) => `ground > ${sea + up}`) : [];
  const plain = { Land: "water_depth" in layers ? [WET, "water_depth == 0", ...heights] : heights };
  const named = Object.entries(layers).map(([layer, names]) => [
    layer,
    (names ?? []).map((name) => `${layer} == ${quoted(name)}`),
  ]);
  return { ...plain, ...Object.fromEntries(named) };
}

function measuresOf(names, sea) {
  const things = { "Landmarks and entities": names.things.map(quoted) };
  const [land, numbers] = [landOf(names, sea), { Layers: numberLayers(names) }];
  const usual = { sign: ">", number: sea + 60, unit: "", of: [numbers] };
  const ends = { ...things, ...land };
  return {
    distance: {
      label: "Distance between",
      of: [ends, ends],
      sign: "<",
      number: 150,
      unit: "blocks",
    },
    count: { ...usual, label: "Number of", of: [things], number: 0 },
    share: { ...usual, label: "Share of the land where", of: [land], number: 50, unit: "%" },
    blocks: {
      ...usual,
      label: "Blocks at any depth of",
      of: [{ Blocks: names.blocks.map(quoted) }],
      number: 100,
    },
    max: { ...usual, label: "Highest" },
    min: { ...usual, label: "Lowest" },
    mean: { ...usual, label: "Average" },
  };
}

/** Each as [title, condition]. */
function examplesOf(names, sea) {
  const { layers, things, landmarks, blocks } = names;
  const like = (list, word) => list.find((name) => word.test(name));
  const thing = like(things, /village|town/) ?? landmarks[0] ?? things[0];
  const other = landmarks.find((name) => name !== thing);
  const [one, another] = [thing, other].map((name) => name && quoted(name));
  const tests = Object.values(landOf(names, sea)).flat();
  const coast = like(tests, /^(?!block).* == (sea|ocean)$/) ?? WET;
  const kind = like(tests, /desert$/) ?? like(tests, /^(?!block|water_depth).* == /);
  const ore =
    like(blocks, /gold/) ?? like(blocks, /[ _]ore\b/) ?? like(blocks, /sand/) ?? blocks[0];
  const hasLand = "ground" in layers && "water_depth" in layers;
  const byCoast = `distance(${one}, ${coast}) < 150`;
  return [
    thing && [`Any ${thing}`, `count(${one}) > 0`],
    thing && hasLand && [`Coastal ${thing}`, byCoast],
    thing &&
      hasLand && [
        `Coastal ${thing} near a mountain`,
        `${byCoast} and distance(${one}, ground > ${sea + 150}) < 500`,
      ],
    thing && other && [`Neighbours: ${thing} and ${other}`, `distance(${one}, ${another}) < 500`],
    hasLand && ["High ground", `max(ground) > ${sea + 60}`],
    hasLand && ["Flat, dry land", `max(ground) - min(ground) < 10 and share(${WET}) == 0`],
    hasLand && ["A shore", `0.2 < share(${WET}) < 0.8`],
    kind && [`Mostly ${kind.split(" == ")[1]}`, `share(${kind}) > 0.5`],
    ore && [`Plenty of ${ore}`, `blocks(${quoted(ore)}) > 100`],
  ].filter(Boolean);
}

/** `write` is given each new text for the condition's field. */
export function showHelp(names, profile, write) {
  const sea = profile.sea_level ?? 0;
  const examples = byId("examples");
  const options = examplesOf(names, sea).map(([title, text]) => new Option(title, text));
  examples.replaceChildren(new Option("Examples…", ""), ...options);
  examples.onchange = () => {
    if (examples.value) write(examples.value);
  };
  showBuilder(measuresOf(names, sea), write);
}

function showBuilder(measures, write) {
  const [measure, sign, number] = ["measure", "sign", "number"].map((id) => byId(`build-${id}`));
  const menus = [byId("build-first"), byId("build-second")];
  const offered = Object.entries(measures).filter(
    ([, { of }]) => Object.values(of[0]).flat().length,
  );
  measure.replaceChildren(...offered.map(([name, { label }]) => new Option(label, name)));
  sign.replaceChildren(...Object.entries(SIGNS).map(([value, label]) => new Option(label, value)));
  measure.onchange = () => {
    const chosen = measures[measure.value];
    menus.forEach((menu, index) => {
      menu.hidden = !chosen.of[index];
      menu.replaceChildren(...groupsOf(chosen.of[index] ?? {}));
      if (index && menu.querySelector(`[value="${WET}"]`)) menu.value = WET;
    });
    sign.value = chosen.sign;
    fillField(number, chosen.number);
    byId("build-unit").textContent = chosen.unit;
  };
  measure.onchange();
  byId("builder").ontoggle = ({ target }) => target.open && reveal(target);

  onPress(byId("build"), () => {
    const isShare = measure.value === "share";
    const amount = readField(number, (text) => {
      const [typed] = parseNumbers(text.replace("%", "").replace(/,(?=\d{3}\b)/g, ""), 1) ?? [];
      if (typed === undefined) throw new Error("Give a number, such as 150 or 0.5.");
      if (isShare && (typed < 0 || typed > 100)) throw new Error("A share is 0 to 100%.");
      return isShare ? Number((typed / 100).toPrecision(10)) : typed;
    });
    const subjects = menus.filter(({ hidden }) => !hidden).map(({ value }) => value);
    const test = `${measure.value}(${subjects.join(", ")}) ${sign.value} ${amount}`;
    const before = byId("where").value.trim();
    const kept = /\bor\b/i.test(before) ? `(${before})` : before;
    write(before ? `${kept} and ${test}` : test);
  });
  number.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    byId("build").click();
  };
}

function groupsOf(groups) {
  return Object.entries(groups)
    .filter(([, texts]) => texts.length)
    .map(([label, texts]) => {
      const group = Object.assign(document.createElement("optgroup"), { label });
      group.append(...texts.map((text) => new Option(text, text)));
      return group;
    });
}

/** The text of each measure in a condition, such as "max(height)". */
export function measuresIn(condition) {
  const found = new Set();
  const start = /\b(min|max|mean|share|count|blocks|distance)\s*\(/gi;
  for (let match; (match = start.exec(condition));) {
    let [end, depth] = [start.lastIndex, 1];
    while (depth && end < condition.length) depth += { "(": 1, ")": -1 }[condition[end++]] ?? 0;
    if (!depth) found.add(condition.slice(match.index, end));
    start.lastIndex = end;
  }
  return [...found];
}
