// The 3D view of a chunk's .glb. It opens facing the top of the map, and draws only on a change.

import * as THREE from "three";
import { OrbitControls } from "three/examples/jsm/controls/OrbitControls.js";
import { GLTFLoader } from "three/examples/jsm/loaders/GLTFLoader.js";
import { element } from "./dom.js";
import { clamp } from "./geometry.js";
import { colourOf } from "./markers.js";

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
  #scene = new THREE.Scene();
  #model = new THREE.Group();
  #camera = new THREE.PerspectiveCamera(32);
  #renderer;
  #controls;
  #frame = null;

  constructor(container) {
    const canvas = element("canvas", { tabIndex: 0, role: "img" });
    canvas.ariaLabel = "3D view of the chunk. Arrow keys turn it; plus and minus zoom.";
    const context = canvas.getContext("webgl2", { antialias: true, alpha: true });
    if (!context) throw new Error("The 3D view needs WebGL 2, which this browser does not offer.");
    this.#renderer = new THREE.WebGLRenderer({ canvas, context, alpha: true });
    container.prepend(canvas);

    // From the west and a little south, so that the faces in view differ in brightness.
    const sun = new THREE.DirectionalLight(0xfff6e8, 2.2);
    sun.position.set(-0.8, 1.2, 0.35);
    this.#scene.add(this.#model, sun, new THREE.HemisphereLight(0xffffff, 0x70788a, 1.7));

    this.#controls = new OrbitControls(this.#camera, canvas);
    this.#controls.maxPolarAngle = Math.PI / 2;
    this.#controls.addEventListener("change", () => this.#redraw());
    canvas.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.#redraw()).observe(container);
  }

  clear() {
    this.#model.traverse((part) => {
      part.geometry?.dispose();
      part.material?.dispose();
    });
    this.#model.clear();
    this.#redraw();
  }

  set showsPins(on) {
    this.#camera.layers[on ? "enable" : "disable"](PIN_LAYER);
    this.#redraw();
  }

  /** `origin` is the world position of the chunk's first column. */
  async show({ glb, markers, origin }, signal) {
    const { scene: terrain } = await new GLTFLoader().parseAsync(glb, "");
    signal.throwIfAborted();
    const box = new THREE.Box3().setFromObject(terrain);
    const side = box.max.x - box.min.x;
    this.#model.add(terrain, createPins(markers, origin, side / 110));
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
    this.#redraw();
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

  #redraw() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      const canvas = this.#renderer.domElement;
      const { clientWidth: width, clientHeight: height } = canvas;
      if (!width || !height) return;
      const ratio = Math.min(devicePixelRatio, 2);
      if (
        canvas.width !== Math.floor(width * ratio) ||
        canvas.height !== Math.floor(height * ratio)
      ) {
        this.#renderer.setDrawingBufferSize(width, height, ratio);
      }
      this.#camera.aspect = width / height;
      this.#camera.zoom = Math.min(this.#camera.aspect / LEAST_FITTING_ASPECT, 1);
      this.#camera.updateProjectionMatrix();
      this.#renderer.render(this.#scene, this.#camera);
    });
  }
}

/** A pin pointing down at each entity. */
function createPins(markers, [originX, originY], radius) {
  const shape = new THREE.ConeGeometry(radius, radius * 3, 8);
  shape.rotateX(Math.PI).translate(0, radius * 2, 0);
  const pins = new THREE.InstancedMesh(shape, new THREE.MeshBasicMaterial(), markers.length);
  pins.layers.set(PIN_LAYER);
  markers.forEach((marker, index) => {
    // The .glb's axes are the world's x, z and y.
    const place = [marker.x - originX, marker.z, marker.y - originY];
    pins.setMatrixAt(index, new THREE.Matrix4().makeTranslation(...place));
    pins.setColorAt(index, new THREE.Color(colourOf(marker)));
  });
  return pins;
}
