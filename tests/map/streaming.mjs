// Scenarios for test_stream.py: node streaming.mjs MODULE NAME ARGUMENTS. Each prints JSON.

import { readFileSync } from "node:fs";

const [module, name, ...given] = process.argv.slice(2);
const { LandStream, meshChunk } = await import(module);

const [asked, realFetch] = [[], fetch];
let [isDown, gate] = [false, null];
globalThis.fetch = async (url, options) => {
  if (/chunks|coarse/.test(url)) {
    asked.push({ path: new URL(url).pathname.split("/v1/")[1], signal: options.signal });
    await gate;
  }
  if (isDown) throw new TypeError("fetch failed");
  return realFetch(url, options);
};
const changed = (land) => new Promise((go) => land.addEventListener("change", go, { once: true }));

/** Each triangle of ground that faces up, as its corners in world blocks: [x, z, y]. */
function* tops({ x, y, meshes }) {
  for (const { positions, indices } of meshes.filter(({ isWater }) => !isWater)) {
    for (let at = 0; at < indices.length; at += 3) {
      const [a, b, c] = [...indices.subarray(at, at + 3)].map((n) =>
        positions.subarray(3 * n, 3 * n + 3),
      );
      const area = ((b[2] - a[2]) * (c[0] - a[0]) - (b[0] - a[0]) * (c[2] - a[2])) / 2;
      if (area > 0) yield { area, corner: [x + a[0], a[1], y + a[2]] };
    }
  }
}

const outline = (land) => land.pieces.map(({ x, y, side, step }) => [x, y, side, step]);

async function viewAt(url, x, y, options) {
  const land = await LandStream.open(url, options);
  land.moveTo(+x, +y);
  await land.settled();
  return land;
}

const scenarios = {
  async meshes(...paths) {
    const pieces = await Promise.all(paths.map((path) => meshChunk(readFileSync(path))));
    const plain = (key, value) => (ArrayBuffer.isView(value) ? [...value] : value);
    return pieces.map(({ meshes }) => JSON.parse(JSON.stringify(meshes, plain)));
  },

  async view(url, x, y, options) {
    const land = await viewAt(url, x, y, JSON.parse(options));
    const all = land.pieces.flatMap((piece) => [...tops(piece)]);
    return {
      asked: asked.map(({ path }) => path),
      pieces: outline(land),
      area: all.reduce((sum, { area }) => sum + area, 0),
      corners: all.filter((_, at) => at % 97 === 0).map(({ corner }) => corner),
      top: land.topAt(+x, +y),
      block: land.blockAt(+x, +y, land.topAt(+x, +y) - 1)?.role,
      error: land.error?.message,
    };
  },

  async empty(url, x, y, path) {
    const land = await LandStream.open(url, { radius: 0, detail: 0, horizon: 1 });
    const [tiles, others] = [[], fetch];
    globalThis.fetch = async (url, options) => {
      if (!/coarse\/14/.test(url)) return others(url, options);
      if (tiles.push(url) > 9) land.close();
      return new Response(readFileSync(path), { headers: { "Tile-State": "complete" } });
    };
    land.moveTo(+x, +y);
    await land.settled();
    return tiles.length;
  },

  async journey(url, x, y) {
    const options = { radius: 1, detail: 40, horizon: 0 };
    const land = await LandStream.open(url, options);
    const shown = new Set();
    land.addEventListener("add", ({ detail }) => shown.add(detail));
    land.addEventListener("remove", ({ detail }) => shown.delete(detail));

    let open;
    gate = new Promise((go) => (open = go));
    land.moveTo(+x + 3200, +y);
    const abandoned = asked.splice(0);
    land.moveTo(+x, +y);
    open();
    await land.settled();
    const [first, bytes] = [outline(land), land.bytes];

    isDown = true;
    land.moveTo(+x + 64, +y);
    while (!land.error) await changed(land);
    const outage = [land.error.message, land.pieces.length];
    isDown = false;
    await land.settled();
    const second = [...shown].map(({ x, y, side, step }) => [x, y, side, step]);
    const error = land.error;
    land.close();

    const small = await viewAt(url, x, y, { ...options, memory: bytes / 2 });
    const cancelled = abandoned.map(({ signal }) => signal.aborted);
    const memory = [small.bytes / bytes, outline(small)];
    return { cancelled, first, outage, second, error, left: shown.size, memory };
  },
};

console.log(JSON.stringify(await scenarios[name](...given)));
