// Which squares of land a view needs. A square is a tile: one chunk at zoom 16, and twice as wide
// at each zoom before that.

export const CHUNK_ZOOM = 16;
/** Tiles of zoom 15 would generate their chunks. */
const NEAREST_FAR_ZOOM = 14;
const FAR_CELLS = 64;
const MOST_CELLS = 128;
/** A coarse chunk's cell is a block wide for each so many that it is away, or up to twice that. */
const BLOCKS_AWAY_A_STEP = 192;
/** A square keeps its detail until it is this many times as far as that detail is meant for. */
const SLACK = 1.2;

export class Square {
  /** `size` is the blocks along a chunk's side. */
  constructor(zoom, column, row, size) {
    const side = size * 2 ** (CHUNK_ZOOM - zoom);
    Object.assign(this, { zoom, column, row, size, side, x: column * side, y: row * side });
    this.key = `${zoom}/${column}/${row}`;
  }

  /** To its nearest point, from `altitude` blocks above (x, y). */
  distanceFrom({ x, y, altitude }) {
    const gap = (at, start) => Math.max(start - at, at - start - this.side, 0);
    return Math.hypot(gap(x, this.x), gap(y, this.y), altitude);
  }

  overlaps({ x, y, side }) {
    return (
      x < this.x + this.side && this.x < x + side && y < this.y + this.side && this.y < y + side
    );
  }

  quarters() {
    return [0, 1, 2, 3].map((n) => {
      return new Square(
        this.zoom + 1,
        2 * this.column + (n & 1),
        2 * this.row + (n >> 1),
        this.size,
      );
    });
  }
}

/** The squares of one zoom within `reach` of the point. */
function* squaresNear(point, reach, zoom, { size, bounds }) {
  const span = 2 ** (CHUNK_ZOOM - zoom);
  const [[left, right], [top, bottom]] = [point.x, point.y].map((at, axis) => [
    Math.floor(Math.max((at - reach) / size, bounds[axis]) / span),
    Math.floor(Math.min((at + reach) / size, bounds[axis + 2]) / span),
  ]);
  for (let row = top; row <= bottom; row++) {
    for (let column = left; column <= right; column++) {
      const square = new Square(zoom, column, row, size);
      if (square.distanceFrom(point) <= reach) yield square;
    }
  }
}

/** A coarse chunk's cells a side, which halve as the distance doubles. */
export function cellsAt(distance, { size }) {
  const step = 2 ** Math.max(Math.ceil(Math.log2(distance / BLOCKS_AWAY_A_STEP)), 1);
  return Math.min(Math.ceil(size / step), MOST_CELLS);
}

/**
 * The chunks, nearest first, each with its `cells`, which is Infinity for every block.
 * `heldCells` gives those of what is in hand, so that a point which wavers fetches nothing.
 */
export function planChunks(point, world, heldCells) {
  const { size, radius, detail } = world;
  const needed = (distance) => (distance <= detail ? Infinity : cellsAt(distance, world));
  const wanted = [];
  for (const square of squaresNear(point, radius * size + size / 2, CHUNK_ZOOM, world)) {
    const [distance, held] = [square.distanceFrom(point), heldCells(square.key)];
    if (distance > radius * size && !held) continue;
    const isGood = held >= needed(distance) && held <= needed(distance / SLACK);
    wanted.push({ square, distance, cells: isGood ? held : needed(distance) });
  }
  return wanted.sort((a, b) => a.distance - b.distance);
}

/** The far tiles, nearest first. None is wider than its distance, except the nearest. */
export function planTiles(point, world, horizon) {
  const { size, bounds } = world;
  const inside = ({ x, y, side }) =>
    [x, y].every((at, axis) => at + side > bounds[axis] * size && at <= bounds[axis + 2] * size);
  const wanted = [];
  function visit(square) {
    const distance = square.distanceFrom(point);
    if (distance > horizon || !inside(square)) return;
    if (square.zoom < NEAREST_FAR_ZOOM && distance < square.side * 0.75) {
      square.quarters().forEach(visit);
    } else {
      // Seen from above, a tile fills more of the screen.
      const isBelow = point.altitude > Math.max(square.side, distance) / 3;
      wanted.push({ square, distance, cells: isBelow ? MOST_CELLS : FAR_CELLS });
    }
  }
  const widest = CHUNK_ZOOM - Math.ceil(Math.log2(horizon / size));
  const zoom = Math.min(Math.max(widest, 0), NEAREST_FAR_ZOOM);
  if (horizon > 0) for (const square of squaresNear(point, horizon, zoom, world)) visit(square);
  return wanted.sort((a, b) => a.distance - b.distance);
}
