// The canvas, light and camera of both 3D views. It draws only when asked to, or when resized.

import * as THREE from "three";

export class Stage {
  scene = new THREE.Scene();
  camera = new THREE.PerspectiveCamera();
  canvas = document.createElement("canvas");
  #renderer;
  #beforeDrawing;
  #frame = null;

  /** `label` describes the view and its keys. `beforeDrawing` is called for each frame. */
  constructor(container, label, beforeDrawing) {
    const { canvas } = this;
    Object.assign(canvas, { tabIndex: 0, role: "img", ariaLabel: label });
    const context = canvas.getContext("webgl2", { antialias: true, alpha: true });
    if (!context) throw new Error("The 3D view needs WebGL 2, which this browser does not offer.");
    this.#renderer = new THREE.WebGLRenderer({ canvas, context, alpha: true });
    this.#beforeDrawing = beforeDrawing;
    container.prepend(canvas);

    // From the west and a little south, so that the faces in view differ in brightness.
    const sun = new THREE.DirectionalLight(0xfff6e8, 2.2);
    sun.position.set(-0.8, 1.2, 0.35);
    this.scene.add(sun, new THREE.HemisphereLight(0xffffff, 0x70788a, 1.7));
    new ResizeObserver(() => this.redraw()).observe(container);
    canvas.addEventListener("webglcontextrestored", () => this.redraw());
  }

  redraw() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      const { canvas, camera } = this;
      const { clientWidth: width, clientHeight: height } = canvas;
      if (!width || !height) return;
      const ratio = Math.min(devicePixelRatio, 2);
      if (
        canvas.width !== Math.floor(width * ratio) ||
        canvas.height !== Math.floor(height * ratio)
      ) {
        this.#renderer.setDrawingBufferSize(width, height, ratio);
      }
      camera.aspect = width / height;
      this.#beforeDrawing();
      camera.updateProjectionMatrix();
      this.#renderer.render(this.scene, camera);
    });
  }
}
