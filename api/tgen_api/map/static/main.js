// Puts the page together. Its parts meet only in the view: one changes it, the others follow.

import { showChunkPanel } from "./chunk-panel.js";
import { bindControls } from "./controls.js";
import { showGrid } from "./grid.js";
import { bindJobs } from "./jobs.js";
import { createMap } from "./map.js";
import { showMarkers } from "./markers.js";
import { showReadout } from "./readout.js";
import { CopySource, ServerSource } from "./sources.js";
import { Terrain } from "./terrain.js";
import { View } from "./view.js";

export async function main(config) {
  const source = config.copy ? new CopySource(config) : await ServerSource.connect();
  const view = new View(source.catalogue);
  const map = createMap(view);
  const terrain = new Terrain(map, view, source);
  const page = { config, source, view, map, terrain };

  bindControls(page);
  showGrid(page);
  showMarkers(page);
  showReadout(page);
  showChunkPanel(page);
  if (source.live) bindJobs(page);
}
