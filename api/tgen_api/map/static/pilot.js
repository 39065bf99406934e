// Where the camera of /3d is and looks, by keys, pointer and wheel. It stays out of solid blocks.

/** By a key's place on the keyboard: forward, right, up, turn right, and look up. */
const KEYS = {
  KeyW: [1, 0, 0, 0, 0],
  KeyS: [-1, 0, 0, 0, 0],
  KeyD: [0, 1, 0, 0, 0],
  KeyA: [0, -1, 0, 0, 0],
  KeyE: [0, 0, 1, 0, 0],
  KeyQ: [0, 0, -1, 0, 0],
  ArrowRight: [0, 0, 0, 1, 0],
  ArrowLeft: [0, 0, 0, -1, 0],
  ArrowUp: [0, 0, 0, 0, 1],
  ArrowDown: [0, 0, 0, 0, -1],
};
const DEGREES_A_SECOND = 80;
const DEGREES_A_PIXEL = 0.15;
const SLOWEST = 12;
const HIGHEST = 2 ** 21;
const OPENING = { altitude: 110, pitch: -25 };
/** Blocks that it keeps from a wall, so that the camera sees none from inside. */
const ROOM = 0.3;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Pilot {
  /** In blocks. z is null until there is land to start above. */
  x = 0;
  y = 0;
  z = null;
  /** In degrees, clockwise from north and up from level. */
  heading = 0;
  pitch = 0;

  #land;
  #held = new Set();
  #isFast = false;
  #time = 0;

  constructor(canvas, land, changed) {
    this.#land = land;
    // A key's time counts up to its release, however slowly the frames come.
    const hold = (code, isDown) => {
      this.advance();
      this.#held[isDown ? "add" : "delete"](code);
      changed();
    };
    for (const type of ["keydown", "keyup"]) {
      addEventListener(type, (event) => {
        const isDown = type === "keydown";
        this.#isFast = event.shiftKey;
        if (!(event.code in KEYS) || (isDown && (event.ctrlKey || event.metaKey || event.altKey)))
          return;
        event.preventDefault();
        hold(event.code, isDown);
      });
    }
    addEventListener("blur", () => this.#held.clear());
    for (const button of document.querySelectorAll("[data-key]")) {
      button.onpointerdown = () => hold(button.dataset.key, true);
      button.onpointerup = button.onpointerleave = () => hold(button.dataset.key, false);
      button.oncontextmenu = (event) => event.preventDefault();
    }

    let last = null;
    canvas.onpointerdown = (event) => canvas.setPointerCapture((last = event).pointerId);
    canvas.onlostpointercapture = () => (last = null);
    canvas.onpointermove = (event) => {
      if (event.pointerId !== last?.pointerId) return;
      this.#turn((last.x - event.x) * DEGREES_A_PIXEL, (event.y - last.y) * DEGREES_A_PIXEL);
      last = event;
      changed();
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.#move(clamp(-pixels / 400, -0.5, 0.5) * this.#speed, 0, 0);
      changed();
    };
  }

  get altitude() {
    return this.z === null ? 0 : Math.max(this.z - (this.#land.topAt(this.x, this.y) ?? 0), 0);
  }

  get #speed() {
    return (SLOWEST + this.altitude) * (this.#isFast ? 4 : 1);
  }

  /** From "x,y,z,heading,pitch". What is left out, or is no number, has its default. */
  goTo(text) {
    const { home, chunk_size: size } = this.#land.profile;
    const given = text.split(/,|%2C/i).map((part) => parseFloat(part.replaceAll("%20", "")));
    const defaults = [(home[0] + 0.5) * size, (home[1] + 0.5) * size, null, 0, OPENING.pitch];
    const numbers = defaults.map((usual, at) => (Number.isFinite(given[at]) ? given[at] : usual));
    [this.x, this.y, this.z, this.heading, this.pitch] = numbers;
    this.#turn(0, 0);
    this.#stayInTheWorld();
  }

  toString() {
    return [this.x, this.y, this.z, this.heading, this.pitch].map((n) => +n.toFixed(1)).join();
  }

  /** Flies on to the present moment. True while a key is held. */
  advance() {
    const [now, top] = [performance.now(), this.#land.topAt(this.x, this.y)];
    const seconds = Math.min((now - this.#time) / 1000, 0.5);
    this.#time = now;
    if (this.z === null && top !== null) this.z = top + OPENING.altitude;
    // Land may come where the camera already is.
    if (this.z !== null && this.#blockIsSolid(this.x, this.y, this.z)) this.z = top + 1.6;

    const sum = (axis) => [...this.#held].reduce((total, code) => total + KEYS[code][axis], 0);
    this.#turn(...[3, 4].map((axis) => sum(axis) * DEGREES_A_SECOND * seconds));
    this.#move(...[0, 1, 2].map((axis) => sum(axis) * this.#speed * seconds));
    return this.#held.size > 0;
  }

  #turn(right, up) {
    this.heading = (((this.heading + right) % 360) + 360) % 360;
    this.pitch = clamp(this.pitch + up, -90, 90);
  }

  /** In short steps and an axis at a time, so that it slides along what it meets. */
  #move(forward, right, up) {
    if (!forward && !right && !up) return;
    const [heading, pitch] = [this.heading, this.pitch].map((degrees) => (degrees * Math.PI) / 180);
    const level = forward * Math.cos(pitch);
    const way = {
      x: level * Math.sin(heading) + right * Math.cos(heading),
      y: right * Math.sin(heading) - level * Math.cos(heading),
      z: forward * Math.sin(pitch) + up,
    };
    const steps = Math.min(Math.ceil(Math.hypot(way.x, way.y, way.z) / ROOM), 400);
    for (let step = 0; step < steps; step++) {
      for (const axis of this.z === null ? "xy" : "xyz") {
        const ahead = { x: this.x, y: this.y, z: this.z ?? HIGHEST };
        ahead[axis] += way[axis] / steps + Math.sign(way[axis]) * ROOM;
        if (!this.#blockIsSolid(ahead.x, ahead.y, ahead.z)) this[axis] += way[axis] / steps;
      }
    }
    // Where the land is still coarse, there is only its top to keep above.
    if (this.z !== null && !this.#land.blockAt(this.x, this.y, this.z)) {
      this.z = Math.max(this.z, (this.#land.topAt(this.x, this.y) ?? -Infinity) + 2);
    }
    this.#stayInTheWorld();
  }

  #blockIsSolid(x, y, z) {
    return !["air", "water", undefined].includes(this.#land.blockAt(x, y, z)?.role);
  }

  #stayInTheWorld() {
    const { bounds, chunk_size: size } = this.#land.profile;
    this.x = clamp(this.x, bounds[0] * size, (bounds[2] + 1) * size - 0.5);
    this.y = clamp(this.y, bounds[1] * size, (bounds[3] + 1) * size - 0.5);
    this.z &&= clamp(this.z, -HIGHEST, HIGHEST);
  }
}
