// Prints as JSON what another person's reader makes of a .glb, .vox or .qb file.
const fs = require("node:fs");
const path = require("node:path");

const readers = {
  ".glb": (data) => require("gltf-validator").validateBytes(new Uint8Array(data)),
  ".vox": (data) => require("vox-reader")(data),
  ".qb": (data) => require("parse-qubicle")(data),
};

const file = process.argv[2];
const result = readers[path.extname(file)](fs.readFileSync(file));
Promise.resolve(result).then((value) => console.log(JSON.stringify(value)));
