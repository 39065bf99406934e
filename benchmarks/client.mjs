// The JavaScript side of client.py: node client.mjs decode|view|whole ARGUMENTS. Prints JSON.

import { readFileSync } from "node:fs";

const [task, module, ...rest] = process.argv.slice(2);
const client = await import(module);
const cpuMs = () => Object.values(process.cpuUsage()).reduce((a, b) => a + b) / 1000;

let received = 0;
const realFetch = fetch;
globalThis.fetch = async (...given) => {
  const response = await realFetch(...given);
  received += Number(response.headers.get("Content-Length"));
  return response;
};

const tasks = {
  /** The mean of each file's best time, for this module and another by turns. */
  async decode(other, ...paths) {
    const [decoders, sums] = [
      [client.decode, (await import(other)).decode],
      [0, 0],
    ];
    for (const bytes of paths.map((path) => readFileSync(path))) {
      const best = [Infinity, Infinity];
      for (let round = 0; round < 14; round++) {
        const started = performance.now();
        decoders[round % 2](bytes);
        best[round % 2] = Math.min(best[round % 2], performance.now() - started);
      }
      best.forEach((ms, which) => (sums[which] += ms / paths.length));
    }
    return { ms: sums };
  },

  async view(server, x, y) {
    const land = await client.LandStream.open(server);
    land.moveTo(+x, +y);
    await land.settled();
    if (land.error) throw land.error;
    return { pieces: land.pieces.length, held: land.bytes };
  },

  /** Every chunk of the view, decoded and kept. */
  async whole(server, ...places) {
    const chunks = [];
    for (const place of places) {
      const response = await fetch(`${server}/v1/chunks/${place}.tgc`);
      chunks.push(client.decode(await response.arrayBuffer()));
    }
    return { pieces: chunks.length };
  },
};

const result = await tasks[task](...rest);
const peak = 1024 * process.resourceUsage().maxRSS;
console.log(JSON.stringify({ ...result, received, peak, cpuMs: cpuMs() }));
