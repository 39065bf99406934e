// The 3D view of one chunk. It opens facing the top of the map.

import * as THREE from "three";
import { OrbitControls } from "three/examples/jsm/controls/OrbitControls.js";
import { createObject, meshChunk } from "../v1/tgc.js";
import { clamp } from "./geometry.js";
import { colourOf } from "./markers.js";
import { Stage } from "./stage.js";

const PIN_LAYER = 1;
const TURN = Math.PI / 16;
const MOVES = {
  ArrowLeft: { around: -TURN },
  ArrowRight: { around: TURN },
  ArrowUp: { down: -TURN },
  ArrowDown: { down: TURN },
  "+": { away: 0.8 },
  "=": { away: 0.8 },
  "-": { away: 1.25 },
};
const LEAST_FITTING_ASPECT = 1.2;
const OPENING_DIRECTION = new THREE.Vector3(0.3, 0.75, 1).normalize();

export class Viewer {
  #model = new THREE.Group();
  #stage;
  #camera;
  #controls;

  constructor(container) {
    const label = "3D view of the chunk. Arrow keys turn it; plus and minus zoom.";
    this.#stage = new Stage(container, label, () => {
      this.#camera.zoom = Math.min(this.#camera.aspect / LEAST_FITTING_ASPECT, 1);
    });
    const { scene, camera, canvas } = this.#stage;
    this.#camera = Object.assign(camera, { fov: 32 });
    scene.add(this.#model);

    this.#controls = new OrbitControls(this.#camera, canvas);
    this.#controls.maxPolarAngle = Math.PI / 2;
    this.#controls.addEventListener("change", () => this.#stage.redraw());
    canvas.addEventListener("keydown", (event) => this.#press(event));
  }

  clear() {
    this.#model.traverse((part) => {
      part.geometry?.dispose();
      if (part.isInstancedMesh) part.material.dispose();
    });
    this.#model.clear();
    this.#stage.redraw();
  }

  set showsPins(on) {
    this.#camera.layers[on ? "enable" : "disable"](PIN_LAYER);
    this.#stage.redraw();
  }

  /** `tgc` has the chunk's bytes. */
  async show({ tgc, markers }, signal) {
    const piece = await meshChunk(tgc);
    signal.throwIfAborted();
    const terrain = createObject(THREE, { ...piece, x: 0, y: 0 });
    const box = new THREE.Box3().setFromObject(terrain);
    const side = box.max.x - box.min.x;
    this.#model.add(terrain, createPins(markers, [piece.x, piece.y], side / 110));
    const isTall = box.max.y - box.min.y > side;
    this.#aimAt(box.getBoundingSphere(new THREE.Sphere()), isTall ? 1.1 : 0.88);
  }

  /** `room` is in radii. Most terrain is flatter than the sphere around it, and needs less. */
  #aimAt({ center, radius }, room) {
    const halfView = Math.tan(THREE.MathUtils.degToRad(this.#camera.fov / 2));
    const distance = (room * radius) / halfView;
    Object.assign(this.#camera, { near: radius / 50, far: radius * 50 });
    Object.assign(this.#controls, { minDistance: radius / 10, maxDistance: radius * 15 });
    this.#controls.target.copy(center).y -= radius * 0.08;
    this.#camera.position.copy(center).addScaledVector(OPENING_DIRECTION, distance);
    this.#controls.update();
    this.#stage.redraw();
  }

  #press(event) {
    const { target, minDistance, maxDistance, maxPolarAngle } = this.#controls;
    if (!(event.key in MOVES)) return;
    const { around = 0, down = 0, away = 1 } = MOVES[event.key];
    const orbit = new THREE.Spherical().setFromVector3(this.#camera.position.clone().sub(target));
    orbit.theta += around;
    orbit.phi = clamp(orbit.phi + down, 0.01, maxPolarAngle);
    orbit.radius = clamp(orbit.radius * away, minDistance, maxDistance);
    event.preventDefault();
    this.#camera.position.setFromSpherical(orbit).add(target);
    this.#controls.update();
  }
}

/** A pin pointing down at each entity. */
function createPins(markers, [originX, originY], radius) {
  const shape = new THREE.ConeGeometry(radius, radius * 3, 8);
  shape.rotateX(Math.PI).translate(0, radius * 2, 0);
  const pins = new THREE.InstancedMesh(shape, new THREE.MeshBasicMaterial(), markers.length);
  pins.layers.set(PIN_LAYER);
  markers.forEach((marker, index) => {
    // The mesh's axes are the world's x, z and y.
    const place = [marker.x - originX, marker.z, marker.y - originY];
    pins.setMatrixAt(index, new THREE.Matrix4().makeTranslation(...place));
    pins.setColorAt(index, new THREE.Color(colourOf(marker)));
  });
  return pins;
}
