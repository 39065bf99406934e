// Single places on the map: home, and the mark on where one last went.

import * as L from "leaflet";
import { placeOfBlock } from "./geometry.js";
import { symbol } from "./icons.js";

export function showPins({ map, view, source }) {
  const house = L.divIcon({ className: "badge home", html: symbol("house"), iconSize: [24, 24] });
  const home = L.marker([0, 0], { icon: house, interactive: false, keyboard: false });
  view.watch(["profile"], () => {
    const [x, y] = view.profile.home;
    // A static copy's home is only where it opens.
    if (source.live) home.setLatLng([y + 0.5, x + 0.5]).addTo(map);
  });

  const icon = L.divIcon({ className: "mark", iconSize: [26, 26] });
  const mark = L.marker([0, 0], { icon, interactive: false, keyboard: false });
  view.watch(["mark", "profile"], () => {
    if (view.mark) mark.setLatLng(placeOfBlock(view.mark, view.profile)).addTo(map);
    else mark.remove();
  });
}
