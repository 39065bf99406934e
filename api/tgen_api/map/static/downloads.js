// A chunk's downloads, each with what it is.

import { dotted, element } from "./dom.js";

const FORMATS = {
  json: "Heights, entities",
  npz: "NumPy arrays",
  png: "Shaded picture",
  r16: "16-bit heightmap",
  tgc: "Whole, compact",
  vox: "MagicaVoxel",
  qb: "Qubicle",
  glb: "3D mesh, glTF",
};

export function createDownloads(source, world, chunk) {
  const settings = Object.entries(world.options).map((option) => option.join("-"));
  // Windows allows no colon in a file's name.
  const parts = [world.profile, world.seed, ...settings, ...chunk, world.post?.replace(":", "-")];
  const stem = parts.filter((part) => part !== undefined).join("_");
  return source.catalogue.formats.map((format) => {
    const href = source.chunkUrl(world, chunk, format);
    const ariaLabel = dotted(`Download .${format}`, FORMATS[format]);
    const about = element("span", { className: "quiet" }, FORMATS[format] ?? "");
    return element("a", { href, download: `${stem}.${format}`, ariaLabel }, `.${format}`, about);
  });
}
