// The bar along the bottom: what is under the pointer, and the scale.

import { byId, counted } from "./dom.js";
import { chunkAt, chunkPixels, contains } from "./geometry.js";

const LEAST_PAUSE_MS = 40;
const LONGEST_SCALE_PIXELS = 120;

export function showReadout({ map, view, source, terrain }) {
  let wanted = null;
  let asking = false;

  function pointAt({ latlng }) {
    const size = view.profile.chunk_size;
    const position = [Math.floor(latlng.lng * size), Math.floor(latlng.lat * size)];
    const inside = contains(view.profile.bounds, ...chunkAt(latlng));
    byId("at-chunk").textContent = inside ? chunkAt(latlng).join(", ") : "–";
    byId("at-position").textContent = inside ? position.join(", ") : "–";
    wanted = inside ? { world: terrain.worldAt(latlng), position } : null;
    if (!inside) showColumn(null);
    else if (!asking) ask();
  }

  /** One request at a time, always for the pointer's latest place. */
  async function ask() {
    asking = true;
    for (let asked = null; wanted && wanted !== asked;) {
      asked = wanted;
      const column = await source.column(asked.world, asked.position).catch(() => null);
      if (wanted) showColumn(column);
      await new Promise((resolve) => setTimeout(resolve, LEAST_PAUSE_MS));
    }
    asking = false;
  }

  map.on("point click", pointAt);
  // The pointer may be resting on a chunk that has only now arrived.
  map.on("tiledrawn", () => !asking && byId("at-height").textContent === "–" && ask());
  view.watch(["profile", "seed", "post"], () => {
    wanted = null;
    byId("at-chunk").textContent = byId("at-position").textContent = "–";
    showColumn(null);
  });
  view.watch(["profile", "zoom"], () => showScale(view));
}

function showColumn(column) {
  const water = column?.water_depth ? `, under ${column.water_depth} of water` : "";
  byId("at-height").textContent = column ? column.height : "–";
  byId("at-block").textContent = column ? column.block + water : "–";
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
