// A chunk's visible faces as triangles. As in a .glb, x runs east, y up and z south, and x and z
// start at the chunk's corner.

import { DRY_AIR, ROCK, TYPE_MASK, colourOfKind } from "./tgc.js";

// A paint is R, G and B with the matter above them. Denser matter hides the faces of lighter.
const [CLEAR, LIQUID, SOLID] = [0, 1, 2];
const [EAST, WEST, SOUTH, NORTH, UP, DOWN] = [0, 1, 2, 3, 4, 5];
const SKY = 2 ** 30;
export const SEA_COLOUR = [38, 118, 184];
export const WATER_OPACITY = 0.7;

/** three.js and glTF take a vertex's colour as linear light. */
export const LINEAR = Uint8Array.from({ length: 256 }, (_, byte) => {
  const value = byte / 255;
  return Math.round(255 * (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
});

const paintOf = ([red, green, blue], matter) => red | (green << 8) | (blue << 16) | (matter << 24);
const matterOf = (role) => (role === "air" ? CLEAR : role === "water" ? LIQUID : SOLID);

const scratch = {};

/** Whole numbers, in an array that grows. It is used again by the next list of that name. */
class List {
  length = 0;

  constructor(name) {
    Object.assign(this, { name, values: (scratch[name] ??= new Int32Array(1 << 16)) });
  }

  reserve(more) {
    if (this.length + more <= this.values.length) return;
    const before = this.values;
    this.values = scratch[this.name] = new Int32Array(2 * before.length);
    this.values.set(before);
  }
}

/** Columns as runs of one paint, each a pair: the z just above it, and the paint. */
class Runs extends List {
  #column = 0;
  lowest = SKY;

  constructor(size) {
    super("runs");
    Object.assign(this, { size, starts: new Int32Array(size * size + 1) });
  }

  add(top, paint) {
    const isFirst = this.length === this.starts[this.#column];
    if (!isFirst && this.values[this.length - 1] === paint) this.length -= 2;
    if (isFirst && top < this.lowest) this.lowest = top;
    this.reserve(2);
    this.values[this.length++] = top;
    this.values[this.length++] = paint;
  }

  endColumn() {
    this.add(SKY, CLEAR);
    this.starts[++this.#column] = this.length;
  }
}

function runsOf(chunk) {
  const { size, voxels, blocks, bottom, count, floor } = chunk;
  const [area, runs, seaLevel] = [size * size, new Runs(size), chunk.seaLevel ?? -SKY];
  const kinds = new Map(chunk.palette.map((kind) => [kind.id, kind]));
  const water = chunk.palette.find(({ role }) => role === "water");
  const sea = paintOf(water && (voxels || water.colour) ? colourOfKind(water) : SEA_COLOUR, LIQUID);
  const rock = paintOf(ROCK.colour, SOLID);

  const matters = Uint8Array.from({ length: 256 }, (_, type) => {
    return matterOf(kinds.get(type & TYPE_MASK)?.role);
  });
  let at = 0;
  function addBlocks(column) {
    const end = bottom[column] + count[column];
    for (let z = bottom[column]; z < end; z++, at += 4) {
      const [type, matter] = [blocks[at + 3], matters[blocks[at + 3]]];
      if (matter === SOLID) {
        runs.add(
          z + 1,
          blocks[at] | (blocks[at + 1] << 8) | (blocks[at + 2] << 16) | (SOLID << 24),
        );
      } else {
        runs.add(z + 1, matter === LIQUID || (z <= seaLevel && !(type & DRY_AIR)) ? sea : CLEAR);
      }
    }
    return end;
  }

  const paints = new Map();
  function paintOfId(id) {
    if (!paints.has(id)) {
      const kind = kinds.get(id) ?? { id, name: "" };
      paints.set(
        id,
        kind.role === "air" ? CLEAR : paintOf(colourOfKind(kind), matterOf(kind.role)),
      );
    }
    return paints.get(id);
  }
  /** The air above the last block is left to the sea. */
  function addVoxels(column) {
    let end = floor;
    for (let index = column, z = floor + 1; index < voxels.length; index += area, z++) {
      if (voxels[index + area] === voxels[index]) continue;
      const paint = paintOfId(voxels[index]);
      if (paint === CLEAR) continue;
      let start = z - 1;
      while (start > end && voxels[column + (start - 1 - floor) * area] === voxels[index]) start--;
      if (start > end) runs.add(start, CLEAR);
      runs.add((end = z), paint);
    }
    return end;
  }

  for (let column = 0; column < area; column++) {
    runs.add(voxels ? floor : bottom[column], rock);
    if ((voxels ? addVoxels(column) : addBlocks(column)) <= seaLevel) runs.add(seaLevel + 1, sea);
    runs.endColumn();
  }
  return runs;
}

// A face is these numbers. It covers columns from (X, Y) up to (X_END, Y_END), from LOW up to HIGH.
const [X, Y, X_END, Y_END, LOW, HIGH, SIDE, PAINT, FACE] = [0, 1, 2, 3, 4, 5, 6, 7, 8];

function facesOf(runs, skirt, isClosed) {
  const { size, starts, values } = runs;
  const [faces, floor] = [new List("faces"), runs.lowest - skirt];
  function add(x, y, low, high, side, paint) {
    faces.reserve(FACE);
    const face = faces.values;
    let at = faces.length;
    ((face[at++] = x), (face[at++] = y), (face[at++] = x + 1), (face[at++] = y + 1));
    ((face[at++] = low), (face[at++] = high), (face[at++] = side), (face[at++] = paint));
    faces.length = at;
  }

  /** The faces of a column that show against its neighbour, which is -1 outside the chunk. */
  function addSide(x, y, side, own, other) {
    for (let low = floor; values[own] !== SKY; own += 2) {
      const [top, paint] = [values[own], values[own + 1]];
      if (other < 0) {
        if (paint >> 24 === SOLID || (isClosed && paint)) add(x, y, low, top, side, paint);
        low = top;
      }
      while (low < top) {
        if (values[other] <= low) other += 2;
        else {
          const matter = values[other + 1] >> 24;
          while (values[other] < top && values[other + 3] >> 24 === matter) other += 2;
          const high = Math.min(top, values[other]);
          if (paint >> 24 > matter) add(x, y, low, high, side, paint);
          low = high;
        }
      }
    }
  }

  for (let y = 0, column = 0; y < size; y++) {
    for (let x = 0; x < size; x++, column++) {
      const own = starts[column];
      for (let at = own; values[at] !== SKY; at += 2) {
        const [z, below, above] = [values[at], values[at + 1], values[at + 3]];
        if (below >> 24 > above >> 24) add(x, y, z, z, UP, below);
        else if (below >> 24 < above >> 24) add(x, y, z, z, DOWN, above);
      }
      addSide(x, y, EAST, own, x + 1 < size ? starts[column + 1] : -1);
      addSide(x, y, WEST, own, x > 0 ? starts[column - 1] : -1);
      addSide(x, y, SOUTH, own, y + 1 < size ? starts[column + size] : -1);
      addSide(x, y, NORTH, own, y > 0 ? starts[column - size] : -1);
    }
  }
  merge(faces, X, Y, [EAST, WEST]);
  merge(faces, Y, X, [SOUTH, NORTH]);
  return faces;
}

/** Joins faces that touch in the direction `along`, and are alike in every other way. */
function merge(faces, along, across, [never, nor]) {
  // The last face of each line, by a hash. A clash only costs a join.
  const [face, latest] = [faces.values, new List("lines").values.fill(-1)];
  let kept = 0;
  for (let at = 0; at < faces.length; at += FACE) {
    const side = face[at + SIDE];
    const slot =
      Math.imul((face[at + LOW] * 4099 + face[at + across]) * 6 + side, 0x9e3779b1) >>> 16;
    const last = latest[slot];
    let joins = last >= 0 && side !== never && side !== nor;
    joins &&= face[last + along + 2] === face[at + along];
    joins &&= face[last + across] === face[at + across];
    joins &&= face[last + across + 2] === face[at + across + 2];
    for (let field = LOW; joins && field < FACE; field++) {
      joins = face[last + field] === face[at + field];
    }
    if (joins) face[last + along + 2] = face[at + along + 2];
    else {
      for (let field = 0; field < FACE; field++) face[kept + field] = face[at + field];
      latest[slot] = kept;
      kept += FACE;
    }
  }
  faces.length = kept;
}

// By side: its normal, and the fields that give each corner, anticlockwise from outside.
const NORMALS = [127, 0, 0, -127, 0, 0, 0, 0, 127, 0, 0, -127, 0, 127, 0, 0, -127, 0];
const CORNERS = [
  [X_END, LOW, Y_END, X_END, LOW, Y, X_END, HIGH, Y, X_END, HIGH, Y_END],
  [X, LOW, Y, X, LOW, Y_END, X, HIGH, Y_END, X, HIGH, Y],
  [X, LOW, Y_END, X_END, LOW, Y_END, X_END, HIGH, Y_END, X, HIGH, Y_END],
  [X_END, LOW, Y, X, LOW, Y, X, HIGH, Y, X_END, HIGH, Y],
  [X, LOW, Y, X, LOW, Y_END, X_END, LOW, Y_END, X_END, LOW, Y],
  [X, LOW, Y, X_END, LOW, Y, X_END, LOW, Y_END, X, LOW, Y_END],
];

function meshOfFaces(faces, matter, step) {
  const face = faces.values;
  let [count, isSmall] = [0, Number.isInteger(step)];
  for (let at = 0; at < faces.length; at += FACE) {
    count += face[at + PAINT] >> 24 === matter ? 12 : 0;
    isSmall &&= face[at + LOW] > -(2 ** 15) && face[at + HIGH] < 2 ** 15;
  }
  const positions = new (isSmall ? Int16Array : Float32Array)(count);
  const [normals, colours] = [new Int8Array(count), new Uint8Array(count)];
  for (let at = 0, out = 0; at < faces.length; at += FACE) {
    const [side, paint] = [face[at + SIDE], face[at + PAINT]];
    if (paint >> 24 !== matter) continue;
    for (let field = 0, fields = CORNERS[side]; field < 12; field++, out++) {
      const axis = field % 3;
      positions[out] = face[at + fields[field]] * (axis === 1 ? 1 : step);
      normals[out] = NORMALS[3 * side + axis];
      colours[out] = LINEAR[(paint >> (8 * axis)) & 255];
    }
  }
  return { positions, normals, colours, isWater: matter === LIQUID };
}

/**
 * The ground's mesh, and the water's if there is any, without their indices.
 * Walls at the edges reach `skirt` blocks under the lowest column, to hide any gap to a neighbour.
 * Water has such walls only if the chunk `isClosed`, to be seen alone.
 */
export function blockMeshes(chunk, skirt, isClosed) {
  const faces = facesOf(runsOf(chunk), skirt, isClosed);
  const meshes = [SOLID, LIQUID].map((matter) => meshOfFaces(faces, matter, 1));
  return meshes.filter(({ positions }) => positions.length);
}

/** The same for a `Surface`, as opaque columns that are `step` blocks wide. */
export function columnMesh({ cells, heights, colours }, step, skirt) {
  const runs = new Runs(cells);
  for (let cell = 0; cell < cells * cells; cell++) {
    runs.add(heights[cell], paintOf(colours.subarray(3 * cell, 3 * cell + 3), SOLID));
    runs.endColumn();
  }
  return meshOfFaces(facesOf(runs, skirt, false), SOLID, step);
}

let sharedIndices = new Uint32Array();

/** Two triangles for every four vertices. All such meshes share one array. */
export function withIndices(mesh) {
  const count = mesh.positions.length / 2;
  if (sharedIndices.length < count) {
    sharedIndices = new Uint32Array(6 * 2 ** Math.ceil(Math.log2(count / 6)));
    const corners = [0, 1, 2, 0, 2, 3];
    for (let at = 0; at < sharedIndices.length; at++) {
      sharedIndices[at] = 4 * Math.floor(at / 6) + corners[at % 6];
    }
  }
  return { ...mesh, indices: sharedIndices.subarray(0, count) };
}
