// Reads tgen's .tgc chunks, versions 1 to 3, in a browser or in Node.
//
//   const response = await fetch("http://127.0.0.1:8000/v1/chunks/32803/32803.tgc");
//   const chunk = decode(await response.arrayBuffer());
//   chunk.blockAt(8397696, 8397696, 20); // { id: 6, name: "rock", role: "ground", colour: [...] }
//
// Positions are world blocks: x runs east, y south and z up. tgen's docs/clients.md has the
// manual, and docs/formats.md the format.

import { ZSTDDecoder } from "zstddec";

const zstd = new ZSTDDecoder();
await zstd.init();

const MAGIC = 0x43475489;
const MOST_UNPACKED_BYTES = 256 * 2 ** 20;
const UNITS_PER_BLOCK = 65536;
export const TYPE_MASK = 0x1f;
export const DRY_AIR = 0x40;

const ARRAYS = {
  u8: Uint8Array,
  i8: Int8Array,
  u16: Uint16Array,
  i16: Int16Array,
  u32: Uint32Array,
  i32: Int32Array,
  f32: Float32Array,
  f64: Float64Array,
};
const VERSION_1_VALUES = [null, "u8", "i16", "u16", "i32", "f32", "f64"];
const VERSION_1_BLOCKS = [
  [0, "air", "air"],
  [2, "water", "water"],
  [3, "lake bed", "ground"],
  [4, "grass", "ground"],
  [5, "field", "ground"],
  [6, "rock", "ground"],
  [7, "wood", "plant"],
  [8, "leaves", "plant"],
  [9, "sand", "ground"],
  [10, "snow", "ground"],
  [12, "lava floor", "ground"],
  [14, "roof", "building"],
].map(([id, name, role]) => ({ id, name, role, colour: null }));

// The blocks that a chunk implies and does not store.
const AIR = Object.freeze({ id: null, name: "air", role: "air", colour: null });
const SEA = Object.freeze({ id: null, name: "water", role: "water", colour: null });
export const ROCK = Object.freeze({
  id: null,
  name: "rock",
  role: "ground",
  colour: [125, 122, 118],
});

/** A `Chunk`, or a `Level`, from the bytes of a .tgc file, as an ArrayBuffer or a Uint8Array. */
export function decode(bytes) {
  const fields = readFields(bytes);
  return fields instanceof Level ? fields : new Chunk(fields);
}

/** A chunk as plain data, which can pass between threads; or a `Level`. */
export function readFields(bytes) {
  const data = ArrayBuffer.isView(bytes)
    ? new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength)
    : new Uint8Array(bytes);
  const header = new Reader(data);
  if (data.length < 10 || header.u32() !== MAGIC) throw new Error("That is not a .tgc file.");
  if (header.u32() !== crc32(data.subarray(8))) {
    throw new Error("The .tgc file was cut short or altered. Fetch it again.");
  }
  const version = header.u16();
  if (version === 3) return readLevel(header);
  if (version !== 1 && version !== 2) {
    throw new Error(`The file is .tgc version ${version}. Fetch tgc.js again from its server.`);
  }
  return fieldsOf((version === 1 ? readVersion1 : readVersion2)(header));
}

function fieldsOf({ x, y, size, sections, description, records }) {
  const [steps, counts, blocks, values, entities, , , voxels, ...layers] = sections;
  const fields = {
    /** The chunk's coordinates, and its columns a side. */
    ...{ x, y, size },
    /** z of the sea's highest water, or null. */
    seaLevel: description.sea_level,
    /** [{ id, name, role, colour }]. An id that is not listed is ground. */
    palette: description.blocks,
    /** A grid's own numbers, x fastest, or null. */
    values: description.values && join(values, description.values),
    /** By name: { values, step, categories }, with `step` columns along the side of a cell. */
    layers: Object.fromEntries(
      description.layers.map(({ name, type, step, categories }, index) => {
        return [name, { values: join(layers[index], type), step, categories }];
      }),
    ),
    /** [{ group, position, fields }], with the position in blocks. */
    entities: readEntities(entities, records),
    /** The ids of a chunk of voxels, [z][y][x] from z = `floor`, or null. */
    voxels: description.voxels && join(voxels, description.voxels.type),
    floor: description.voxels?.floor ?? null,
  };
  if (fields.voxels) return fields;

  /** Else each column has `count` of `blocks` (R, G, B, type) upwards from z = `bottom`. */
  const [bottom, count] = [join(steps, "i32"), join(counts, "i32")];
  for (let column = 1; column < bottom.length; column++) bottom[column] += bottom[column - 1];
  return { ...fields, bottom, count, blocks };
}

export class Chunk {
  #kinds;
  #start;
  #voxelCounts;

  constructor(fields) {
    Object.assign(this, fields);
    this.#kinds = new Map(this.palette.map((kind) => [kind.id, kind]));
    if (this.voxels) return;
    const [count, start] = [this.count, (this.#start = new Uint32Array(this.size ** 2))];
    for (let column = 1; column < start.length; column++) {
      start[column] = start[column - 1] + count[column - 1];
    }
  }

  /** { id, name, role, colour }. `id` is null for the rock, sea and sky that are not stored. */
  blockAt(x, y, z) {
    const column = this.#columnAt(x, y);
    const [bottom, count] = this.#extentOf(column);
    const level = Math.floor(z) - bottom;
    const isFlooded = this.seaLevel !== null && Math.floor(z) <= this.seaLevel;
    if (level < 0) return ROCK;
    if (!(level < count)) return isFlooded ? SEA : AIR;

    if (this.voxels) {
      const kind = this.#kindOf(this.voxels[level * this.size ** 2 + column]);
      const { id, name, role } = kind;
      return { id, name, role, colour: role === "air" ? null : colourOfKind(kind) };
    }
    const at = 4 * (this.#start[column] + level);
    const [red, green, blue, type] = this.blocks.subarray(at, at + 4);
    const { id, name, role } = this.#kindOf(type & TYPE_MASK);
    if (role === "air" && isFlooded && !(type & DRY_AIR)) return SEA;
    return { id, name, role, colour: role === "air" ? null : [red, green, blue] };
  }

  /** z just above the highest solid block. Under water, that is the bed. */
  heightAt(x, y) {
    const [bottom, count] = this.#extentOf(this.#columnAt(x, y));
    let z = bottom + count;
    while (["air", "water"].includes(this.blockAt(x, y, z - 1).role)) z--;
    return z;
  }

  /** A layer's number at a column, or for a layer of categories its name. */
  layerAt(name, x, y) {
    if (!Object.hasOwn(this.layers, name)) {
      const names = Object.keys(this.layers).join(", ") || "none";
      throw new RangeError(`The chunk has no layer ${name}. It has ${names}.`);
    }
    const { values, step, categories } = this.layers[name];
    const column = this.#columnAt(x, y);
    const [i, j] = [column % this.size, column / this.size].map((at) => Math.floor(at / step));
    const value = values[j * (this.size / step) + i];
    return categories
      ? (categories.find(({ id }) => id === value)?.name ?? `type ${value}`)
      : value;
  }

  #columnAt(x, y) {
    const [i, j] = [Math.floor(x) - this.x * this.size, Math.floor(y) - this.y * this.size];
    if (i >= 0 && i < this.size && j >= 0 && j < this.size) return j * this.size + i;
    throw new RangeError(
      `Block (${x}, ${y}) is not in chunk (${this.x}, ${this.y}). Give a world position.`,
    );
  }

  /** A column's first z, and its number of blocks. Voxels end with the last that is not air. */
  #extentOf(column) {
    if (!this.voxels) return [this.bottom[column], this.count[column]];
    const area = this.size ** 2;
    this.#voxelCounts ??= new Int32Array(area).fill(-1);
    if (this.#voxelCounts[column] < 0) {
      let count = this.voxels.length / area;
      while (count && this.#kindOf(this.voxels[(count - 1) * area + column]).role === "air")
        count--;
      this.#voxelCounts[column] = count;
    }
    return [this.floor, this.#voxelCounts[column]];
  }

  #kindOf(id) {
    return this.#kinds.get(id) ?? { id, name: `type ${id}`, role: "ground", colour: null };
  }
}

function readVersion1(header) {
  const values = VERSION_1_VALUES[header.u16()];
  const place = { x: header.i64(), y: header.i64(), size: header.u32() };
  const [area, blocks, entityBytes] = [place.size ** 2, header.u32(), header.u32()];
  const valueBytes = values ? ARRAYS[values].BYTES_PER_ELEMENT * area : 0;
  const sizes = [4 * area, 4 * area, 4 * blocks, valueBytes, entityBytes];
  const lengths = sizes.map((size) => [header.u32(), size]);
  const description = { sea_level: 0, blocks: VERSION_1_BLOCKS, layers: [], values, voxels: null };
  return { ...place, sections: unpack(header, lengths), description, records: null };
}

function readVersion2(header) {
  const count = header.u16();
  const place = { x: header.i64(), y: header.i64(), size: header.u32() };
  header.u32(); // The number of blocks, which the sections also give.
  const lengths = Array.from({ length: count }, () => [header.u32(), header.u32()]);
  const sections = unpack(header, lengths);
  const [description, records] = sections.slice(5, 7).map(readJson);
  return { ...place, sections, description, records };
}

/** A flat map. `tiles` and each layer's `values` have x fastest, and positions are in tiles. */
export class Level {
  #kinds;

  constructor(width, height, description, records, [tiles, ...layers]) {
    Object.assign(this, { width, height, origin: description.origin });
    this.tiles = join(tiles, description.type);
    /** [{ id, name, colour, solid }] */
    this.palette = description.tiles;
    this.layers = Object.fromEntries(
      description.layers.map(({ name, type, categories }, index) => {
        return [name, { values: join(layers[index], type), categories }];
      }),
    );
    this.entities = records.entities.map(([group, [x, y], fields]) => {
      return { group, position: [x, y].map((units) => Number(units) / UNITS_PER_BLOCK), fields };
    });
    this.#kinds = new Map(this.palette.map((kind) => [kind.id, kind]));
  }

  /** { id, name, colour, solid }. An id that is not listed is solid. */
  tileAt(x, y) {
    if (!(x >= 0 && x < this.width && y >= 0 && y < this.height)) {
      throw new RangeError(
        `Tile (${x}, ${y}) is not in the level's ${this.width} × ${this.height}.`,
      );
    }
    const id = this.tiles[Math.floor(y) * this.width + Math.floor(x)];
    return this.#kinds.get(id) ?? { id, name: `type ${id}`, colour: null, solid: true };
  }
}

function readLevel(header) {
  const [count, , , width, height] = ["u16", "i64", "i64", "u32", "u32"].map((type) =>
    header[type](),
  );
  const lengths = Array.from({ length: count }, () => [header.u32(), header.u32()]);
  const sections = unpack(header, lengths);
  return new Level(width, height, ...sections.slice(0, 2).map(readJson), sections.slice(2));
}

const readJson = (bytes) => JSON.parse(new TextDecoder().decode(bytes), untag);

/** Whole numbers that a Number would round become BigInts. */
function untag(key, value) {
  if (value?.$int) return BigInt(value.$int);
  return value?.$float ? Number(value.$float) : value;
}

/** `lengths` has each section's stored and unpacked length. */
function unpack(reader, lengths) {
  if (lengths.reduce((sum, [, size]) => sum + size, 0) > MOST_UNPACKED_BYTES) {
    throw new Error("The .tgc file claims more bytes than any chunk has.");
  }
  return lengths.map(([stored, size]) => {
    const frame = reader.bytes(stored);
    const section = size ? zstd.decode(frame, size) : new Uint8Array();
    if (section.length !== size) throw new Error("The .tgc file is damaged.");
    return section;
  });
}

/** The numbers of a section that holds every first byte, then every second byte, and so on. */
function join(split, type) {
  const width = ARRAYS[type].BYTES_PER_ELEMENT;
  if (width === 1) return new ARRAYS[type](split.buffer);
  const [count, bytes] = [split.length / width, new Uint8Array(split.length)];
  if (width === 4) {
    const words = new Int32Array(bytes.buffer);
    for (let n = 0; n < count; n++) {
      const high = split[2 * count + n] | (split[3 * count + n] << 8);
      words[n] = split[n] | (split[count + n] << 8) | (high << 16);
    }
  } else {
    for (let byte = 0; byte < width; byte++) {
      for (let n = 0; n < count; n++) bytes[n * width + byte] = split[byte * count + n];
    }
  }
  return new ARRAYS[type](bytes.buffer);
}

function readEntities(section, records) {
  const reader = new Reader(section);
  const [whole, real, text] = [() => reader.i64(), () => reader.f64(), () => reader.text()];
  const readers = {
    static_objects: () => ({
      orientation: whole(),
      size: [real(), real(), real()],
      closed: Boolean(reader.bytes(1)[0]),
      type_name: text(),
    }),
    spawns: () => ({
      hostility: whole(),
      character_class: whole(),
      specialisation: whole(),
      level: whole(),
      yaw: real(),
      name: text() ?? "",
      type_name: text(),
    }),
    items: (index) => ({
      sub_type: whole(),
      rarity: whole(),
      material: whole(),
      level: whole(),
      rotation: real(),
      scale: real(),
      type_name: records?.item_names[index] ?? null,
    }),
  };
  const counts = Object.keys(readers).map((group) => [group, reader.u32()]);
  const fixed = counts.flatMap(([group, length]) =>
    Array.from({ length }, (_, index) => {
      const [type, ...position] = [whole(), whole(), whole(), whole()];
      const fields = { type, ...readers[group](index), ...records?.details[group][index] };
      return [group, position, fields];
    }),
  );
  return [...fixed, ...(records?.entities ?? [])].map(([group, position, fields]) => {
    return { group, position: position.map((units) => Number(units) / UNITS_PER_BLOCK), fields };
  });
}

const WORDS_BY_COLOUR = {
  "#5f9f3f": "grass turf meadow",
  "#3366cc": "water sea ocean river lake",
  "#2f6f2c": "leaves leaf needles foliage bush cactus moss",
  "#7d7a76": "stone rock cobble cobblestone granite",
  "#3c3a3a": "bedrock basalt obsidian coal",
  "#dbcf9c": "sand sandstone beach",
  "#f4f7fa": "snow snowblock",
  "#a5c8f0": "ice",
  "#7a5636": "dirt soil earth mud",
  "#8f8880": "gravel",
  "#a39a8e": "clay",
  "#6b4f2c": "wood log trunk tree",
  "#b08f58": "plank planks",
  "#9c4f3c": "brick bricks",
  "#e2601a": "lava magma",
};
const COLOURS_BY_WORD = new Map(
  Object.entries(WORDS_BY_COLOUR).flatMap(([hex, words]) => words.split(" ").map((w) => [w, hex])),
);

/** The last word that is known decides, as in tgen/terrain/block_colours.py. */
function colourByName(name) {
  const words = name.toLowerCase().match(/[a-z]+/g) ?? [];
  return COLOURS_BY_WORD.get(words.findLast((word) => COLOURS_BY_WORD.has(word)));
}

/** [R, G, B]: its own, or that of its name, or one from a hash of its id. */
export function colourOfKind({ id, name, colour }) {
  const hex = colour ?? colourByName(name);
  if (hex) return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const mixed = ((Math.imul(id + 1, 0x9e3779b1) >>> 8) & 0x7f7f7f) + 0x505050;
  return [mixed & 255, (mixed >> 8) & 255, mixed >> 16];
}

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

function crc32(bytes) {
  let crc = ~0;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  return ~crc >>> 0;
}

/** Little-endian numbers, one after another. */
class Reader {
  #at = 0;

  constructor(data) {
    this.data = data;
  }

  bytes(length) {
    if (this.#at + length > this.data.length) throw new Error("The .tgc file is damaged.");
    return this.data.subarray(this.#at, (this.#at += length));
  }

  #view(length) {
    return new DataView(this.data.buffer, this.bytes(length).byteOffset, length);
  }

  u16 = () => this.#view(2).getUint16(0, true);
  u32 = () => this.#view(4).getUint32(0, true);
  f64 = () => this.#view(8).getFloat64(0, true);

  i64() {
    const number = this.#view(8).getBigInt64(0, true);
    return Number.isSafeInteger(Number(number)) ? Number(number) : number;
  }

  text() {
    const length = this.#view(4).getInt32(0, true);
    return length < 0 ? null : new TextDecoder().decode(this.bytes(length));
  }
}
