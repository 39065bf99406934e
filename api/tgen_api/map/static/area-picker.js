// Choosing a rectangle of chunks: by dragging, by two clicks, taps or Enters, or by typing it.

import * as L from "leaflet";
import { isFree, isPhone, showControls, viewOfRect } from "./cards.js";
import { byId, counted, parseNumbers } from "./dom.js";
import { fillField, readField } from "./forms.js";
import { chunkAt, clamp, cornersOf, describeBounds, overlapOf } from "./geometry.js";
import { setHint } from "./messages.js";

const LEAST_DRAG_PIXELS = 6;

export class AreaPicker {
  #outline = L.rectangle(cornersOf([0, 0, 0, 0]), { className: "draft", interactive: false });
  #field = byId("area");
  #drawing = false;
  #corner = null;

  constructor(map, view) {
    Object.assign(this, { map, view });
    this.#field.oninput = () => this.#show();
    byId("draw").onclick = () => this.#setDrawing(!this.#drawing);
    addEventListener("keydown", ({ key }) => {
      if (key !== "Escape" || !this.#drawing) return;
      this.clear();
      this.#setDrawing(false);
    });
    map.on("click", ({ latlng, byKeyboard }) => byKeyboard && this.#mark(latlng));
    map.on("point", ({ latlng }) => this.#stretch(latlng));
    this.#bindPointer(map.getContainer());
    view.watch(["profile"], () => this.#show());
  }

  /** [x0, y0, x1, y1], or null where the field holds no rectangle. */
  get rect() {
    const numbers = parseNumbers(this.#field.value, 4);
    if (!numbers?.every(Number.isInteger)) return null;
    const [xa, ya, xb, yb] = numbers;
    return [Math.min(xa, xb), Math.min(ya, yb), Math.max(xa, xb), Math.max(ya, yb)];
  }

  /** The rectangle's part of the world, or an error that the field is marked with. */
  read() {
    return readField(this.#field, () => {
      if (!this.rect) throw new Error("Draw an area first, or type it as four whole numbers.");
      const { bounds } = this.view.profile;
      const inside = overlapOf(this.rect, bounds);
      if (inside) return inside;
      throw new Error(`That area is off the map, where ${describeBounds(bounds)}.`);
    });
  }

  clear() {
    fillField(this.#field, "");
    this.#show();
  }

  #bindPointer(container) {
    const placeOf = (event) => this.map.mouseEventToLatLng(event);
    let pressed = null;
    container.addEventListener("pointerdown", (event) => {
      if (!this.#drawing || !event.isPrimary || event.button !== 0) return;
      pressed = { x: event.clientX, y: event.clientY, second: Boolean(this.#corner) };
      container.setPointerCapture(event.pointerId);
      if (!pressed.second) this.#mark(placeOf(event));
    });
    container.addEventListener("pointerup", (event) => {
      if (!pressed) return;
      const moved = Math.hypot(event.clientX - pressed.x, event.clientY - pressed.y);
      if (pressed.second || moved >= LEAST_DRAG_PIXELS) this.#mark(placeOf(event));
      pressed = null;
    });
  }

  #mark(latlng) {
    if (!this.#drawing) return;
    const first = !this.#corner;
    this.#corner ??= this.#chunkAt(latlng);
    this.#stretch(latlng);
    if (first) return setHint("draw", "Now mark the opposite corner.");
    this.#setDrawing(false);
    this.#reveal();
  }

  /** The controls have come back, and may be in the way. */
  #reveal() {
    const { map, view, rect } = this;
    const isClear = cornersOf(rect).every((corner) => isFree(map.latLngToContainerPoint(corner)));
    if (isPhone() && !isClear) view.set(viewOfRect(rect, view.profile, view.zoom));
  }

  #stretch(latlng) {
    if (!this.#corner) return;
    this.#field.value = [...this.#corner, ...this.#chunkAt(latlng)].join(", ");
    fillField(this.#field, this.rect.join(", "));
    this.#show();
  }

  #chunkAt(latlng) {
    const [x0, y0, x1, y1] = this.view.profile.bounds;
    const [x, y] = chunkAt(latlng);
    return [clamp(x, x0, x1), clamp(y, y0, y1)];
  }

  #setDrawing(on) {
    const container = this.map.getContainer();
    this.#drawing = on;
    this.#corner = null;
    // The click that ends a drawing is still to come, and must not open a chunk.
    if (on) container.classList.add("drawing");
    else setTimeout(() => container.classList.toggle("drawing", this.#drawing), 300);
    this.map.dragging[on ? "disable" : "enable"]();
    byId("draw").setAttribute("aria-pressed", on);
    setHint("draw", on && "Drag over the area, or mark two corners with a click or Enter.");
    if (isPhone()) showControls(!on);
    if (on) this.view.set({ chunk: null });
    (on ? container : byId("start")).focus();
  }

  #show() {
    const rect = this.rect && overlapOf(this.rect, this.view.profile.bounds);
    if (rect) this.#outline.setBounds(cornersOf(rect)).addTo(this.map);
    else this.#outline.remove();
    const chunks = rect && (rect[2] - rect[0] + 1) * (rect[3] - rect[1] + 1);
    byId("start").textContent = rect ? `Generate ${counted(chunks, "chunk")}` : "Generate";
  }
}
