// A worker that decodes and meshes, in a browser or in Node. It starts from text, which works from
// any origin and through any bundler.

import { withIndices } from "./mesh.js";
import { WORKER_SOURCE, urlOfScript } from "./scripts.js";
import { Chunk } from "./tgc.js";

// Named at run time, so that a bundler for the browser does not look for it.
const NODE_THREADS = ["node", "worker_threads"].join(":");

export class Mesher {
  #worker = null;
  #waiting;
  #queue = Promise.resolve();

  /** `job` is as worker.js takes it. Its `bytes` are an ArrayBuffer, and are given away. */
  async run(job, signal) {
    const turn = this.#queue.then(async () => {
      signal?.throwIfAborted();
      if (!this.#worker) await this.#start();
      this.#worker.postMessage(job, [job.bytes]);
      return this.#answer();
    });
    this.#queue = turn.then(
      () => {},
      () => {},
    );
    const { error, meshes, fields, surface } = await turn;
    if (error) throw new Error(error);
    const chunk = fields ? new Chunk(fields) : null;
    return { meshes: job.kind === "smooth" ? meshes : meshes.map(withIndices), chunk, surface };
  }

  close() {
    this.#queue.then(() => this.#stop());
  }

  async #start() {
    const url = urlOfScript(WORKER_SOURCE);
    const answer = (data) => this.#waiting.resolve(data);
    const fail = ({ message = "A Content-Security-Policy must allow blob: for it." }) => {
      this.#stop();
      this.#waiting.reject(new Error(`tgen's worker failed. ${message}`));
    };
    if (url.startsWith("blob:")) {
      this.#worker = new Worker(url, { type: "module" });
      Object.assign(this.#worker, { onmessage: ({ data }) => answer(data), onerror: fail });
      await this.#answer().finally(() => URL.revokeObjectURL(url));
    } else {
      const { Worker } = await import(/* webpackIgnore: true */ /* @vite-ignore */ NODE_THREADS);
      const options = { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 4 } };
      this.#worker = new Worker(new URL(url), options).on("message", answer).on("error", fail);
      await this.#answer();
    }
  }

  #stop() {
    this.#worker?.terminate();
    this.#worker = null;
  }

  /** Only while it works does the worker keep Node from ending. */
  #answer() {
    this.#worker.ref?.();
    const answer = new Promise((resolve, reject) => (this.#waiting = { resolve, reject }));
    return answer.finally(() => this.#worker?.unref?.());
  }
}

const forSingleChunks = new Mesher();

/** One chunk to be seen alone, as a piece like those of a `LandStream`. */
export async function meshChunk(bytes) {
  const copy = new Uint8Array(ArrayBuffer.isView(bytes) ? bytes : bytes.slice(0)).buffer;
  const { chunk, meshes } = await forSingleChunks.run({ bytes: copy, kind: "alone" });
  const [x, y] = [chunk.x * chunk.size, chunk.y * chunk.size];
  return { x, y, side: chunk.size, step: 1, chunk, meshes };
}
