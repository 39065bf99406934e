// What runs in a worker: from the bytes of a .tgc to meshes.

import { smoothMesh, surfaceOf } from "./coarse.js";
import { blockMeshes, columnMesh } from "./mesh.js";
import { Level, readFields } from "./tgc.js";

const SKIRT = 64;

/** `kind` is "blocks", "alone", "columns" or "smooth". `side` is the land's width in blocks. */
function build({ bytes, kind, side }) {
  const fields = readFields(bytes);
  if (fields instanceof Level) throw new Error("That is a flat level, which has no mesh.");
  if (kind === "blocks") return { fields, meshes: blockMeshes(fields, SKIRT, false) };
  if (kind === "alone") return { fields, meshes: blockMeshes(fields, 1, true) };
  const surface = surfaceOf(fields);
  const step = side / surface.cells;
  const mesh = (kind === "columns" ? columnMesh : smoothMesh)(surface, step, SKIRT + 2 * step);
  return { surface: { ...surface, colours: null }, meshes: [mesh] };
}

function buffersIn(value) {
  if (ArrayBuffer.isView(value)) return [value.buffer];
  return value && typeof value === "object" ? Object.values(value).flatMap(buffersIn) : [];
}

const port = globalThis.addEventListener
  ? globalThis
  : (await import("node:worker_threads")).parentPort;
port.addEventListener("message", ({ data }) => {
  try {
    const built = build(data);
    port.postMessage(built, [...new Set(buffersIn(built))]);
  } catch (error) {
    port.postMessage({ error: error.message });
  }
});
port.postMessage("ready");
