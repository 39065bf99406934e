// Puts the page together. Its parts meet only in the view: one changes it, the others follow.

import { bindCards } from "./cards.js";
import { showChunkPanel } from "./chunk-panel.js";
import { bindControls } from "./controls.js";
import { Divider } from "./divider.js";
import { showGrid } from "./grid.js";
import { bindJobs } from "./jobs.js";
import { showLandmarks } from "./landmarks.js";
import { showLegend } from "./legend.js";
import { opensLevel } from "./levels/switch.js";
import { prepareLink } from "./link.js";
import { createMap } from "./map.js";
import { showMarkers } from "./markers.js";
import { Operator } from "./operator.js";
import { showPins } from "./pins.js";
import { bindPost } from "./post-controls.js";
import { showReadout } from "./readout.js";
import { bindSearch } from "./search.js";
import { CopySource, ServerSource } from "./sources.js";
import { Terrain } from "./terrain.js";
import { View } from "./view.js";
import { bindWorld } from "./world-controls.js";

export async function main({ copy }) {
  const source = copy ? new CopySource(copy) : await ServerSource.connect();
  if (opensLevel(source.catalogue)) return (await import("./levels/page.js")).showLevels(source);
  await prepareLink(location.href, source);
  const view = new View(source);
  const map = createMap(view);
  const page = { source, view, map };
  bindCards(page);
  page.divider = new Divider(map, view);
  page.terrain = new Terrain(page);

  bindWorld(page);
  bindPost(page);
  bindControls(page);
  showLegend(page);
  showGrid(page);
  showMarkers(page);
  showLandmarks(page);
  showPins(page);
  showReadout(page);
  showChunkPanel(page);
  if (!source.live) return;
  page.operator = new Operator();
  bindSearch(page);
  bindJobs(page);
}
