// Minecraft's files through PrismarineJS. Blocks are [x, y, z, name, properties], without the air.
const fs = require("node:fs");
const path = require("node:path");
const { Anvil, level } = require("prismarine-provider-anvil");
const { Schematic } = require("prismarine-schematic");
const data = require("minecraft-data");

exports.schematic = async (bytes) => {
  const schematic = await Schematic.read(bytes);
  const blocks = [];
  await schematic.forEach((block, { x, y, z }) => {
    if (block.name !== "air") blocks.push([x, y, z, block.name, block.getProperties()]);
  });
  return { version: schematic.version, size: schematic.size, blocks };
};

// Stone is left out too, and counted, since most of a world is that.
exports.world = async (_, file) => {
  const settings = await level.readLevel(file);
  const folder = path.join(path.dirname(file), "region");
  const regions = new (Anvil(settings.Version.Name))(folder);
  const { blocksByStateId, biomes } = data(settings.Version.Name);
  const found = { settings, dataVersion: data(settings.Version.Name).version.dataVersion };
  Object.assign(found, { blocks: [], stone: 0, chunks: [], biomes: [] });
  for (const name of fs.readdirSync(folder)) {
    const [left, top] = name.split(".").slice(1, 3).map((each) => 32 * each);
    for (let n = 0; n < 1024; n++) {
      const chunk = await regions.load(left + (n & 31), top + (n >> 5));
      if (!chunk) continue;
      found.chunks.push([left + (n & 31), top + (n >> 5), chunk.x, chunk.z]);
      for (let cell = 0; cell < 16; cell++) {
        const [x, z] = [4 * (cell & 3), cell & 12];
        const names = [-64, 62, 319].map((y) => biomes[chunk.getBiome({ x, y, z })].name);
        found.biomes.push([16 * chunk.x + x, 16 * chunk.z + z, [...new Set(names)]]);
      }
      for (let index = 0; index < 384 * 256; index++) {
        const at = { x: index & 15, z: (index >> 4) & 15, y: (index >> 8) - 64 };
        const { name } = blocksByStateId[chunk.getBlockStateId(at)];
        if (name === "stone") found.stone++;
        else if (name !== "air") {
          const properties = chunk.getBlock(at).getProperties();
          found.blocks.push([16 * chunk.x + at.x, at.y, 16 * chunk.z + at.z, name, properties]);
        }
      }
    }
  }
  await regions.close();
  return found;
};

exports.biomes = (version) => Object.keys(data(String(version)).biomesByName);

// The properties of each block that a version has.
exports.states = (version) =>
  Object.fromEntries(data(String(version)).blocksArray.map((block) => [block.name, block.states]));
