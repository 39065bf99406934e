// The divider between raw and post-processed terrain.

import { freeArea } from "./cards.js";
import { byId } from "./dom.js";
import { clamp } from "./geometry.js";

const THUMB_PIXELS = 24;

export class Divider {
  /** In pixels from the map's left. It gives way to a card, and goes back when that closes. */
  position = 0;

  constructor(map, view) {
    Object.assign(this, { map, view });
    const slider = byId("divider");
    slider.oninput = () => this.#moveTo(slider.valueAsNumber);
    this.#bindSeam(byId("compare").querySelector(".seam"));
    map.on("cardschange", () => this.#place());
    view.watch(["compare", "post", "divider"], () => {
      byId("compare").hidden = !view.comparing;
      byId("compared-name").textContent = view.post;
      this.#place();
    });
  }

  /** "raw" or null, as `View.worldOn` takes it. */
  sideOf(latlng) {
    const isLeft = this.map.latLngToContainerPoint(latlng).x < this.position;
    return this.view.comparing && isLeft ? "raw" : null;
  }

  #bindSeam(seam) {
    let grip = 0;
    seam.onpointerdown = (event) => {
      if (event.button !== 0) return;
      event.preventDefault();
      grip = event.clientX - this.position;
      seam.setPointerCapture(event.pointerId);
    };
    seam.onpointermove = ({ pointerId, clientX }) => {
      if (seam.hasPointerCapture(pointerId))
        this.#moveTo((100 * (clientX - grip)) / freeArea().width);
    };
  }

  #moveTo(wanted) {
    const percent = (100 * this.#withinReach(wanted)) / freeArea().width;
    this.view.drift({ divider: Number(percent.toFixed(1)) });
    this.#place();
  }

  #withinReach(percent) {
    const { left, right, width } = freeArea();
    return clamp((width * percent) / 100, left + THUMB_PIXELS, right - THUMB_PIXELS);
  }

  #place() {
    const { top, bottom, width } = freeArea();
    this.position = this.#withinReach(this.view.divider);
    byId("divider").value = (100 * this.position) / width;
    byId("compare").style.setProperty("--split", `${this.position}px`);
    byId("compare").style.setProperty("--middle", `${(top + bottom) / 2}px`);
    this.map.fire("divide");
  }
}
