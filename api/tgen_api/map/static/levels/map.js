// A level in Leaflet, where one unit is one tile: its picture, its markers and their labels.

import * as L from "leaflet";
import { freeArea } from "../cards.js";
import { byId, element } from "../dom.js";

const MARGIN_PIXELS = 24;
const MOST_ZOOM = 6;
const MOST_MARKERS = 2000;
const SIDES = ["above", "below", "after", "before"];

export class LevelMap {
  #follow;
  #layers = L.layerGroup();
  #shown = null;
  #hidden = new Set();
  #isFitted = true;

  /** `follow` is given the options that an exit changes. */
  constructor(follow) {
    this.#follow = follow;
    const map = L.map("map", {
      crs: { ...L.CRS.Simple, transformation: new L.Transformation(1, 0, 1, 0) },
      attributionControl: false,
      zoomControl: false,
      zoomAnimation: false,
      boxZoom: false,
      zoomSnap: 0,
      minZoom: -6,
      maxZoom: MOST_ZOOM,
    }).setView([0, 0], 0);
    this.leaflet = map;
    this.#layers.addTo(map);
    map.on("zoomend dragend", () => (this.#isFitted = false));
    map.on("zoomend", () => this.#placeLabels());
    map.on("cardschange resize", () => this.#isFitted && this.fit());
    byId("zoom-in").onclick = () => map.zoomIn();
    byId("zoom-out").onclick = () => map.zoomOut();
    byId("home").onclick = () => this.fit();
  }

  /** Another layer of the level of the same `name` keeps the view. */
  show({ width, height }, markers, picture, name) {
    const isNew = name !== this.#shown?.name;
    this.clear();
    const bounds = L.latLngBounds([0, 0], [height, width]);
    this.#shown = { name, bounds, markers, picture };
    this.#draw();
    if (isNew) this.fit();
  }

  clear() {
    // An exit that was followed by key had the focus.
    if (byId("map").contains(document.activeElement)) byId("map").focus();
    this.#layers.clearLayers();
    this.#shown = null;
  }

  isShowing(group) {
    return !this.#hidden.has(group);
  }

  showGroup(group, isShown) {
    this.#hidden[isShown ? "delete" : "add"](group);
    this.#draw();
  }

  /** Into the part of the window that the cards leave free. */
  fit() {
    if (!this.#shown) return;
    const { left, top, right, bottom, width, height } = freeArea();
    this.leaflet.invalidateSize({ animate: false }).fitBounds(this.#shown.bounds, {
      paddingTopLeft: [left + MARGIN_PIXELS, top + MARGIN_PIXELS],
      paddingBottomRight: [width - right + MARGIN_PIXELS, height - bottom + MARGIN_PIXELS],
      animate: false,
    });
    this.#isFitted = true;
  }

  #draw() {
    const { picture, bounds, markers } = this.#shown;
    this.#layers.clearLayers();
    this.#layers.addLayer(L.imageOverlay(picture, bounds, { className: "level-picture" }));
    const wanted = markers.filter(({ group }) => this.isShowing(group)).slice(0, MOST_MARKERS);
    this.#shown.pins = wanted.map((marker) => this.#add(marker));
    this.#placeLabels();
  }

  #add({ group, label, colour, at: [x, y], extent, is_exit: isExit, leads_to: goal }) {
    if (extent) {
      const style = { color: colour, weight: label ? 2 : 1, fill: false, interactive: false };
      this.#layers.addLayer(
        L.rectangle(L.latLngBounds([y, x], [y + extent[1], x + extent[0]]), style),
      );
    }
    const text = element("span", {}, label);
    const className = `pin ${isExit ? "exit" : extent ? "area" : ""}`;
    const pin = element(goal ? "button" : "div", { className, title: label || group }, text);
    pin.style.color = colour;
    if (goal) {
      pin.ariaLabel = `Follow ${label}`;
      pin.onclick = () => this.#follow(goal);
    }
    const icon = L.divIcon({ html: pin, className: "", iconSize: [0, 0] });
    const options = { icon, interactive: false, keyboard: false, zIndexOffset: isExit ? 1e6 : 0 };
    this.#layers.addLayer(L.marker([y, x + (extent ? extent[0] / 2 : 0)], options));
    return { pin, text, insists: isExit || Boolean(extent) };
  }

  /** Each label takes the first free side of its marker. Exits and areas get one in any case. */
  #placeLabels() {
    const pins = this.#shown?.pins ?? [];
    const scale = 2 ** this.leaflet.getZoom();
    // Shrinking by whole pixels would drop the lines along the walls.
    const isEnlarged = scale * this.#shown?.bounds.getEast() > this.#shown?.picture.naturalWidth;
    byId("map").classList.toggle("enlarged", isEnlarged);
    const size = Math.min(Math.max(0.8 * scale, 7), 22);
    byId("map").style.setProperty("--pin", `${size}px`);
    const measured = pins.map((each) => ({
      ...each,
      box: each.pin.getBoundingClientRect(),
      wide: each.text.offsetWidth,
      tall: each.text.offsetHeight,
    }));
    const taken = measured.map(({ box }) => box);
    const overlaps = (a) => (b) => {
      return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    };
    for (const { pin, text, insists, box, wide, tall } of measured) {
      const [x, y] = [(box.left + box.right - wide) / 2, (box.top + box.bottom - tall) / 2];
      const corners = [
        [x, box.top - tall - 1],
        [x, box.bottom + 1],
        [box.right + 1, y],
        [box.left - wide - 1, y],
      ];
      const places = corners.map(([left, top]) => new DOMRect(left, top, wide, tall));
      const free = places.findIndex((place) => !taken.some(overlaps(place)));
      const side = text.textContent ? Math.max(free, insists ? 0 : -1) : -1;
      pin.dataset.side = SIDES[side] ?? "none";
      if (side >= 0) taken.push(places[side]);
    }
  }
}
