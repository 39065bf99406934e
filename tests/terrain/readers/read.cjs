// Prints as JSON what another person's reader makes of a file, or of a Minecraft world.
const fs = require("node:fs");
const path = require("node:path");

const minecraft = (name) => (data, file) => require("./minecraft.cjs")[name](data, file);
const readers = {
  ".schem": minecraft("schematic"),
  ".dat": minecraft("world"),
  ".states": minecraft("states"),
  ".biomes": minecraft("biomes"),
  ".glb": (data) => require("gltf-validator").validateBytes(new Uint8Array(data)),
  ".vox": (data) => require("vox-reader")(data),
  ".qb": (data) => require("parse-qubicle")(data),
};

const file = process.argv[2];
const result = readers[path.extname(file)](fs.readFileSync(file), file);
Promise.resolve(result).then((value) => console.log(JSON.stringify(value)));
