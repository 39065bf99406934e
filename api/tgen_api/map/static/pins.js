// Single places on the map: the mark on where one last went.

import * as L from "leaflet";
import { placeOfBlock } from "./geometry.js";

export function showPins({ map, view }) {
  const icon = L.divIcon({ className: "mark", iconSize: [26, 26] });
  const mark = L.marker([0, 0], { icon, interactive: false, keyboard: false });
  view.watch(["mark", "profile"], () => {
    if (view.mark) mark.setLatLng(placeOfBlock(view.mark, view.profile)).addTo(map);
    else mark.remove();
  });
}
