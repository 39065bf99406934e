// The bar along the bottom: what is under the pointer, and the scale.

import { byId, counted, pause } from "./dom.js";
import { chunkAt, chunkPixels, contains, placeOfBlock } from "./geometry.js";
import { formatNumber } from "./layers.js";
import { connection } from "./requests.js";
import { WORLD_KEYS } from "./view.js";

const LEAST_PAUSE_MS = 40;
const LONGEST_SCALE_PIXELS = 120;

export function showReadout({ map, view, source, divider }) {
  let place = null;
  let wanted = null;
  let asking = false;
  let isFromChunk = false;

  function read(latlng) {
    place = latlng && contains(view.profile.bounds, ...chunkAt(latlng)) ? latlng : null;
    const size = view.profile.chunk_size;
    const position = place && [Math.floor(place.lng * size), Math.floor(place.lat * size)];
    byId("at-chunk").textContent = place ? chunkAt(place).join(", ") : "–";
    byId("at-position").textContent = place ? position.join(", ") : "–";
    wanted = place && { world: view.worldOn(divider.sideOf(place)), position };
    if (!place) showColumn(null, view);
    else if (!asking) ask();
  }

  /** One request at a time, always for the latest place. */
  async function ask() {
    asking = true;
    for (let asked = null; wanted && wanted !== asked;) {
      asked = wanted;
      const also = { preview: namedLayer(view)?.owner === "preview", ground: isOnGround(view) };
      const column = await source.column(asked.world, asked.position, also).catch(() => null);
      isFromChunk = Boolean(column?.block);
      if (wanted) showColumn(column, view);
      await pause(LEAST_PAUSE_MS);
    }
    asking = false;
  }

  /** After a jump. With no pointer on the map, the first of `places` that is in sight is read. */
  function readAfresh(...places) {
    showColumn(null, view);
    const inSight = (each) => each && map.getBounds().contains(each);
    read(map.pointedAt() ?? places.find(inSight));
  }

  const marked = () => view.mark && placeOfBlock(view.mark, view.profile);
  map.on("point click", ({ latlng }) => read(latlng));
  map.on("divide", () => view.comparing && read(place));
  // The pointer may be resting on a chunk that has only now arrived.
  map.on("tiledrawn", () => !isFromChunk && read(place));
  connection.onReturn(() => read(place));
  view.watch([...WORLD_KEYS, "compare", "layer", "x", "y", "zoom"], () =>
    readAfresh(place, marked()),
  );
  view.watch(["mark"], () => readAfresh(marked(), place));
  view.watch(["profile", "zoom"], () => showScale(view));
}

/** The layer on show, or else the first with names, such as biomes. */
function namedLayer({ layers, layer }) {
  const own = layers.filter(({ type }) => type);
  return own.find(({ name }) => name === layer) ?? own.find(({ categories }) => categories);
}

const isOnGround = ({ layer }) => layer === "ground";

function showColumn(column, view) {
  const water = column?.water_depth ? `, under ${column.water_depth} of water` : "";
  const height = isOnGround(view) ? column?.ground : column?.height;
  const top = height < column?.height && height !== null ? `, up to ${column.height}` : "";
  byId("at-height").previousSibling.textContent = isOnGround(view) ? "Ground" : "Height";
  byId("at-height").textContent = height ?? "–";
  const preview = column?.rawGround === undefined ? "preview" : `raw preview: ${column.rawGround}`;
  byId("at-block").textContent = column ? (column.block ?? preview) + top + water : "–";

  const layer = namedLayer(view);
  const value = column?.layers[layer?.name] ?? "–";
  byId("at-layer").parentNode.hidden = !layer;
  byId("at-layer").previousSibling.textContent = layer?.name;
  byId("at-layer").textContent = typeof value === "number" ? formatNumber(value) : value;
}

function showScale({ zoom, profile }) {
  const blockPixels = chunkPixels(zoom) / profile.chunk_size;
  const most = Math.max(LONGEST_SCALE_PIXELS / blockPixels, 1);
  const power = 10 ** Math.floor(Math.log10(most));
  const blocks = power * [5, 2, 1].find((digit) => digit * power <= most);
  const [text, bar] = byId("scale").children;
  text.textContent = counted(blocks, "block");
  bar.style.width = `${blocks * blockPixels}px`;
}
