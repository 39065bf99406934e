// A chunk's downloads, each with what it is.

import { byId, dotted, element } from "./dom.js";
import { oneAtATime } from "./forms.js";
import { request } from "./requests.js";
import { WORLD_KEYS } from "./view.js";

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
const KEPT_MS = 60_000;

// Pressing a link can change the world, by leaving a field. So the links stay, and are only
// brought up to date.
export function bindDownloads({ source, view }) {
  const links = source.catalogue.formats.map((format) => {
    const link = element("a", {}, `.${format}`, element("span", { className: "quiet" }));
    const download = oneAtATime(link, async () => {
      await view.pending;
      await save(link);
    });
    link.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      download();
    };
    return [format, link];
  });
  byId("downloads").append(...links.map(([, link]) => link));

  view.watch([...WORLD_KEYS, "chunk", "side", "compare", "layer"], () => {
    if (!view.chunk) return;
    const world = view.worldOn(view.side);
    for (const [format, link] of links) {
      const layer = layerOf(format, view.shownLayer, world);
      const about = describe(format, layer);
      link.href = source.chunkUrl(world, view.chunk, format, layer);
      link.download = `${stemOf(world, view.chunk, layer)}.${format}`;
      link.ariaLabel = dotted(`Download .${format}`, about);
      link.lastChild.textContent = about;
    }
  });
}

/** The chosen layer, if this world's chunks have it and the format can hold it. */
function layerOf(format, { name, owner }, world) {
  if (format === "r16") return name === "ground" ? name : null;
  const isInChunk = !owner || (owner === "post" && world.post);
  return format === "png" && name !== "colour" && isInChunk ? name : null;
}

function describe(format, layer) {
  if (!layer) return FORMATS[format] ?? "";
  return layer === "height" || layer === "ground" ? `16-bit ${layer}` : `Picture of ${layer}`;
}

function stemOf({ profile, seed, options, post }, chunk, layer) {
  const settings = Object.entries(options).map((option) => option.join("-"));
  // Windows allows no colon in a file's name.
  const rest = [post?.replace(":", "-"), layer].filter(Boolean);
  return [profile, seed, ...settings, ...chunk, ...rest].join("_");
}

/** A browser tells the page nothing of a link that fails, so the file is fetched first. */
async function save({ href, download }) {
  const { body } = await request(href).catch((error) => {
    throw new Error(`${download} was not downloaded. ${error.message}`);
  });
  const address = URL.createObjectURL(body);
  element("a", { href: address, download }).click();
  setTimeout(() => URL.revokeObjectURL(address), KEPT_MS);
}
