// The coarse form of land, from /v1/coarse: a surface of cells, and a smooth mesh of it.

import { LINEAR, SEA_COLOUR, WATER_OPACITY } from "./mesh.js";

/** Each cell's top, with its water blended in as if seen through. `known` is 0 where it has none. */
export function surfaceOf({ size: cells, bottom, count, blocks, layers }) {
  const [depths, waters] = [layers.water_depth.values, layers.water_colour.values];
  const [heights, colours] = [new Int32Array(cells ** 2), new Uint8Array(3 * cells ** 2)];
  for (let cell = 0, at = 0; cell < heights.length; at += 4 * count[cell++]) {
    heights[cell] = bottom[cell] + count[cell] + depths[cell];
    for (let channel = 0; count[cell] && channel < 3; channel++) {
      const water = waters[cell] ? (waters[cell] >> (16 - 8 * channel)) & 255 : SEA_COLOUR[channel];
      const land = blocks[at + channel];
      colours[3 * cell + channel] = land + (depths[cell] ? WATER_OPACITY * (water - land) : 0);
    }
  }
  return { cells, heights, colours, known: Uint8Array.from(count) };
}

/** A vertex at each cell's corner, and then each again, lowered, for walls that hide the seams. */
export function smoothMesh({ cells, heights, colours: paints, known }, step, skirt) {
  const [across, area] = [cells + 1, (cells + 1) ** 2];
  const positions = new Float32Array(6 * area);
  const [normals, colours] = [new Int8Array(6 * area), new Uint8Array(6 * area)];
  const mean = new Float64Array(4);
  for (let at = 0, j = 0; j < across; j++) {
    for (let i = 0; i < across; i++, at += 3) {
      let count = 0;
      mean.fill(0);
      for (let y = Math.max(j - 1, 0); y <= Math.min(j, cells - 1); y++) {
        for (let x = Math.max(i - 1, 0); x <= Math.min(i, cells - 1); x++) {
          const cell = y * cells + x;
          if (!known[cell]) continue;
          for (let channel = 0; channel < 3; channel++)
            mean[channel] += LINEAR[paints[3 * cell + channel]];
          mean[3] += heights[cell];
          count++;
        }
      }
      positions.set([i * step, count ? mean[3] / count : NaN, j * step], at);
      for (let channel = 0; channel < 3; channel++)
        colours[at + channel] = mean[channel] / count + 0.5;
    }
  }
  for (let at = 0, j = 0; j < across; j++) {
    for (let i = 0; i < across; i++, at += 3) {
      const slope = (place, stride) => {
        const [back, on] = [place > 0 ? stride : 0, place < cells ? stride : 0];
        const rise = positions[at + 1 + 3 * on] - positions[at + 1 - 3 * back];
        return (rise * stride) / (back + on) / step || 0;
      };
      const [east, south] = [slope(i, 1), slope(j, across)];
      const unit = 127 / Math.hypot(east, 1, south);
      normals.set([-east * unit, unit, -south * unit], at);
    }
  }
  for (const array of [positions, normals, colours]) array.copyWithin(3 * area, 0, 3 * area);
  for (let at = 1; at < positions.length; at += 3) {
    positions[at] = (positions[at] || 0) - (at > 3 * area ? skirt : 0);
  }
  return { positions, normals, colours, isWater: false };
}

let triangles;

/** The triangles of a smooth mesh for the cells that are `shown`, with walls round them. */
export function smoothIndices(cells, shown) {
  const [across, lowered] = [cells + 1, (cells + 1) ** 2];
  if (!(triangles?.length >= 30 * cells ** 2)) triangles = new Uint16Array(30 * cells ** 2);
  let at = 0;
  function quad(a, b, c, d) {
    ((triangles[at++] = a), (triangles[at++] = b), (triangles[at++] = c));
    ((triangles[at++] = a), (triangles[at++] = c), (triangles[at++] = d));
  }
  const wall = (left, right) => quad(left, left + lowered, right + lowered, right);
  for (let cell = 0, j = 0; j < cells; j++) {
    for (let i = 0; i < cells; i++, cell++) {
      if (!shown[cell]) continue;
      const [north, south] = [j * across + i, (j + 1) * across + i];
      quad(north, south, south + 1, north + 1);
      if (!shown[cell - cells]) wall(north + 1, north);
      if (!shown[cell + cells]) wall(south, south + 1);
      if (i === 0 || !shown[cell - 1]) wall(north, south);
      if (i === cells - 1 || !shown[cell + 1]) wall(south + 1, north + 1);
    }
  }
  return triangles.slice(0, at);
}
