// The view as a URL's fragment, and back. Whatever a link gets wrong is put into words.

import { parseNumbers } from "./dom.js";
import { CHUNK_ZOOM, chunkPixels, clamp, contains, describeBounds, zoomRange } from "./geometry.js";
import { layersOf } from "./layers.js";
import {
  OPTION_PREFIX,
  fieldsOf,
  parseOption,
  parsePost,
  parseSeed,
  processorOf,
  queryOf,
} from "./worlds.js";

const MIDDLE = 50;
const MOST_QUOTED = 40;

/** Where a profile's map opens. */
export function startOf({ home: [x, y] }) {
  return { x: x + 0.5, y: y + 0.5, zoom: CHUNK_ZOOM };
}

export function writeLink(view) {
  const isAll = view.landmarks.length === view.profile.preview.landmarks.length;
  return fragmentOf({
    ...fieldsOf(view.world),
    at: rounded([view.x, view.y]),
    zoom: view.zoom,
    layer: view.layer === "colour" ? null : view.layer,
    compare: view.comparing ? 1 : null,
    divider: view.comparing && view.divider !== MIDDLE ? view.divider : null,
    preview: view.preview ? null : 0,
    landmarks: isAll ? null : view.landmarks.join() || 0,
    grid: view.grid ? 1 : null,
    entities: view.markers ? 1 : null,
    mark: view.mark,
    chunk: view.chunk,
    side: view.chunk && view.comparing ? view.side : null,
  });
}

/** A link to a marked place in a world. */
export function linkTo(world, { lng, lat }, mark) {
  return fragmentOf({ ...fieldsOf(world), at: rounded([lng, lat]), zoom: CHUNK_ZOOM, mark });
}

const rounded = (place) => place.map((chunks) => Number(chunks.toFixed(4)));

const fragmentOf = (fields) => `#${queryOf(fields).replaceAll("%2C", ",").replaceAll("%3A", ":")}`;

/** Do this before `readLink`, since the link's options may move the edge of the world. */
export async function prepareLink(url, source) {
  const world = readWorld(new Fields(new URL(url).hash.slice(1)), source.catalogue);
  // The tiles then show what failed.
  await source.learnBounds(world).catch(() => {});
}

/** The view's `values`, with a default for each field that is missing or wrong, and `problems`. */
export function readLink(url, source) {
  const fields = new Fields(new URL(url).hash.slice(1));
  const world = readWorld(fields, source.catalogue);
  world.profile = source.profileOf(world) ?? world.profile;
  const { profile, post } = world;
  const isOn = (name, usual = false) =>
    fields.read(name, usual, (text) => oneOf(text, ["0", "1"]) === "1");
  const zoom = fields.read("zoom", CHUNK_ZOOM, (text) => {
    const [least, most] = zoomRange(profile);
    const wanted = Math.round(numbers(text, 1)[0]);
    if (wanted < least || wanted > most) fields.complain("zoom", `is not ${least} to ${most}`);
    return clamp(wanted, least, most);
  });
  const layers = layersOf(profile, processorOf(source.catalogue, post)).map(({ name }) => name);
  const { landmarks } = profile.preview;
  const { x, y } = startOf(profile);
  const values = {
    ...world,
    ...fields.read("at", { x, y }, (text) => readPlace(text, fields, profile, zoom)),
    zoom,
    layer: fields.read("layer", "colour", (text) => oneOf(text, layers)),
    compare: isOn("compare") && source.live,
    divider: fields.read("divider", MIDDLE, (text) => clamp(numbers(text, 1)[0], 0, 100)),
    preview: isOn("preview", true),
    landmarks: fields.read("landmarks", landmarks, (text) => {
      const names = text === "0" ? [] : text.split(",").map((name) => oneOf(name, landmarks));
      return landmarks.filter((name) => names.includes(name));
    }),
    grid: isOn("grid"),
    markers: isOn("entities"),
    mark: fields.read("mark", null, (text) => readCell(text, profile, "block")),
    chunk: fields.read("chunk", null, (text) => {
      const chunk = readCell(text, profile, "chunk");
      if (!source.hasChunk(chunk)) throw new Error("is not in this copy");
      return chunk;
    }),
    side: fields.read("side", null, (text) => oneOf(text, ["raw"])),
  };
  return { values, problems: fields.finish() };
}

export function writeLevelLink({ world, layer }) {
  return fragmentOf({ ...fieldsOf(world), layer: layer === "tiles" ? null : layer });
}

/** As `readLink`, for a level. */
export function readLevelLink(url, catalogue) {
  const fields = new Fields(new URL(url).hash.slice(1));
  const world = readWorld(fields, { ...catalogue, post_processors: [] });
  const layers = ["tiles", ...world.profile.layers.map(({ name }) => name)];
  const layer = fields.read("layer", "tiles", (text) => oneOf(text, layers));
  return { values: { ...world, layer }, problems: fields.finish() };
}

function readWorld(fields, catalogue) {
  const { profiles, live, default_post: usualPost = null } = catalogue;
  const names = profiles.map(({ name }) => name);
  const name = fields.read("profile", names[0], (text) => oneOf(text, names));
  const profile = profiles[names.indexOf(name)];
  // A static copy has one world, which the defaults name.
  const read = (field, usual, parse) =>
    fields.read(field, usual, (text) => {
      const given = explained(() => parse(text));
      return live ? given : oneOf(given, [usual ?? "raw terrain"]);
    });
  const seed = read("seed", String(profile.default_seed), (text) => parseSeed(text, profile));
  const options = profile.options.map((option) => [
    option.name,
    read(OPTION_PREFIX + option.name, String(option.default), (text) => parseOption(text, option)),
  ]);
  const post = read("post", usualPost, (text) => parsePost(text, catalogue));
  return { profile, seed, options: Object.fromEntries(options), post };
}

function readPlace(text, fields, { bounds, chunk_size: size }, zoom) {
  const [x, y] = numbers(text, 2);
  // The centre may lie off the map, as long as some of the map is in sight.
  const [wide, tall] = [innerWidth, innerHeight].map((pixels) => pixels / 2 / chunkPixels(zoom));
  const [x0, y0, x1, y1] = bounds;
  if (contains([x0 - wide, y0 - tall, x1 + 1 + wide, y1 + 1 + tall], x, y)) return { x, y };

  const problem = `is off the map, where ${describeBounds(bounds)}`;
  if (!contains(bounds, Math.floor(x / size), Math.floor(y / size))) throw new Error(problem);
  fields.complain("at", `${problem}. It counts chunks, but was read as blocks here`);
  return { x: (x + 0.5) / size, y: (y + 0.5) / size };
}

function readCell(text, { bounds, chunk_size: size }, unit) {
  const cell = numbers(text, 2).map(Math.floor);
  const perChunk = unit === "block" ? size : 1;
  if (contains(bounds, ...cell.map((index) => Math.floor(index / perChunk)))) return cell;
  throw new Error(`is off the map, where ${describeBounds(bounds, perChunk)}`);
}

function numbers(text, count) {
  const found = parseNumbers(text, count);
  if (!found) throw new Error(count === 1 ? "is not a number" : "is not two numbers, x,y");
  return found;
}

function oneOf(text, choices) {
  if (choices.includes(text)) return text;
  throw new Error(`is not on this map, which has ${choices.join(", ") || "none"}`);
}

/** For a parser whose errors are whole sentences. */
function explained(parse) {
  try {
    return parse();
  } catch (error) {
    throw new Error(`is wrong. ${error.message.replace(/\.$/, "")}`);
  }
}

class Fields {
  #query;
  #unread;
  #problems = [];

  constructor(fragment) {
    this.#query = new URLSearchParams(fragment);
    this.#unread = new Set(this.#query.keys());
  }

  /** `parse` throws the rest of a sentence that starts with the field. */
  read(name, usual, parse) {
    this.#unread.delete(name);
    const text = this.#query.get(name);
    try {
      return text ? parse(text) : usual;
    } catch (error) {
      this.complain(name, error.message);
      return usual;
    }
  }

  complain(name, problem) {
    const field = `${name}=${this.#query.get(name)}`;
    const quoted = field.length > MOST_QUOTED ? `${field.slice(0, MOST_QUOTED)}…` : field;
    this.#problems.push(`The link's “${quoted}” ${problem}.`);
  }

  finish() {
    for (const name of this.#unread) this.complain(name, "is not a field that this map knows");
    return this.#problems;
  }
}
