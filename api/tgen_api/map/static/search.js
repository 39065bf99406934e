// The form that finds places or seeds.

import { measuresIn, showHelp } from "./conditions.js";
import { byId } from "./dom.js";
import { fillField, markField, onPress, onSubmit, readField, showChoices } from "./forms.js";
import { showError } from "./messages.js";
import { requestJson } from "./requests.js";
import { SearchArea, quietly } from "./search-area.js";
import { Results } from "./search-results.js";
import { WORLD_KEYS } from "./view.js";
import { parseSeed, queryOf } from "./worlds.js";

const KINDS = {
  places: { label: "Places", radius: 50, usualOrder: "Nearest the centre" },
  seeds: { label: "Seeds", radius: 1, usualOrder: "By seed" },
};
/** The field that a refusal is about, if it is not the condition. */
const BLAMED = [
  [/^The (area|radius)/, "radius"],
  [/^Cannot sort/, "order"],
];

export function bindSearch(page) {
  const { view, operator } = page;
  const [form, where] = [byId("new-search"), byId("where")];
  const radii = Object.fromEntries(
    Object.entries(KINDS).map(([name, each]) => [name, each.radius]),
  );
  const area = new SearchArea(page, update);
  let kind = null;
  let results = null;

  function update() {
    showOrders(kind);
    area.draw();
    results?.compareWith(quietly((read) => readForm(view, kind, area, read)));
  }

  function choose(chosen) {
    if (kind) radii[kind] = byId("radius").value;
    kind = chosen;
    const choices = Object.entries(KINDS).map(([value, { label }]) => ({ value, label }));
    showChoices(byId("sought"), choices, kind, choose);
    fillField(byId("radius"), radii[kind]);
    byId("seeds").parentNode.hidden = kind !== "seeds";
    update();
  }

  choose("places");
  form.addEventListener("input", update);
  where.addEventListener("input", () => (byId("examples").value = ""));
  where.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });

  // The last results stay until the server has accepted the next search.
  onSubmit(form, async () => {
    const next = new Results(page, readForm(view, kind, area));
    area.fix();
    await next.start().catch((error) => {
      const [, id = "where"] = BLAMED.find(([words]) => words.test(error.message)) ?? [];
      if (error.status === 422) markField(byId(id), error.message);
      throw Object.assign(error, { seconds: 30 });
    });
    results?.close();
    results = next;
    results.show();
    update();
  });
  onPress(byId("search-on"), () => (results.isRunning ? results.stop() : results.start()));

  async function learnNames() {
    if (!byId("find").open) return;
    const { profile, post } = view;
    const names = await requestJson(
      `v1/search/measures?${queryOf({ profile: profile.name, post })}`,
    );
    if (view.profile.name !== profile.name || view.post !== post) return;
    // The preview knows nothing of post-processing.
    const canEstimate = names.has_preview && !post;
    byId("estimate").parentNode.hidden = !canEstimate;
    byId("estimate").checked &&= canEstimate;
    showHelp(names, profile, (text) => {
      fillField(where, text);
      update();
    });
  }

  const refresh = () => learnNames().then(update, showError);
  byId("find").addEventListener("toggle", refresh);
  view.watch(["profile", "post"], refresh);
  view.watch(WORLD_KEYS, update);
  operator.onChange(update);
}

/** Each measure of the condition, with its best end first. */
function showOrders(kind) {
  const menu = byId("order");
  const options = measuresIn(byId("where").value).flatMap((measure) => {
    const both = [
      new Option(`Highest ${measure}`, `${measure} desc`),
      new Option(`Lowest ${measure}`, `${measure} asc`),
    ];
    return /^distance/i.test(measure) ? both.reverse() : both;
  });
  options.unshift(new Option(KINDS[kind].usualOrder, ""));
  const textOf = (list) => JSON.stringify([...list].map(({ text }) => text));
  if (textOf(options) === textOf(menu.options)) return;
  const chosen = menu.value;
  menu.replaceChildren(...options);
  fillField(menu, options.some(({ value }) => value === chosen) ? chosen : "");
}

/** The `kind` of search, and the `body` of its request. */
function readForm(view, kind, area, read = readField) {
  const where = read(byId("where"), (text) => {
    if (!text.trim())
      throw new Error("Pick an example, or give a condition such as max(height) > 60.");
    return text.trim();
  });
  const { seed, ...world } = view.world;
  const body = { ...world, ...area.read(read), where, sort: byId("order").value || null };
  body.estimate = byId("estimate").checked && !world.post;
  if (kind === "places") body.seed = seed;
  else body.seeds = read(byId("seeds"), (text) => parseSeeds(text, view.profile));
  return { kind, body };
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
