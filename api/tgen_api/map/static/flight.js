// The page /3d, and an example of LandStream: fly over the land, and down among its blocks.
// The address has the world in its query, and `#x,y,z,heading,pitch` in blocks and degrees.

import * as THREE from "three";
import { LandStream } from "../v1/tgc.js";
import { Pilot } from "./pilot.js";
import { Stage } from "./stage.js";

const SKY = 0xb4d2ee;
/** Browsers limit how often the address may change. */
const LINK_MS = 400;
/** While only the land changes, drawing gets this share of the time, and loading the rest. */
const DRAWING_SHARE = 0.2;

const byId = (id) => document.getElementById(id);
const { degToRad } = THREE.MathUtils;

export async function fly() {
  const land = await LandStream.open(`./${location.search}`);
  const label = "The land in 3D. W, A, S and D fly, E and Q go up and down, and the arrows look.";
  const stage = new Stage(byId("view"), label, frame);
  const { scene, camera, canvas } = stage;
  const pilot = new Pilot(canvas, land, () => stage.redraw());
  scene.background = new THREE.Color(SKY);
  scene.fog = new THREE.Fog(SKY);
  camera.fov = 60;
  land.addTo(scene, THREE);

  function frame() {
    if (pilot.advance()) stage.redraw();
    const { x, y, z, heading, pitch, altitude } = pilot;
    land.moveTo(x, y, z);
    // three.js takes the camera's place from each object's in doubles, so nothing shakes far out.
    camera.position.set(x, z ?? 0, y);
    camera.rotation.set(degToRad(pitch), degToRad(-heading), 0, "YXZ");
    Object.assign(camera, { near: Math.max(altitude / 200, 0.1), far: land.reach });
    Object.assign(scene.fog, { near: altitude, far: 0.8 * land.reach });
    describe(land, pilot);
    followLater();
  }

  const followLater = throttled(() => {
    if (pilot.z !== null && location.hash === linked) {
      history.replaceState(null, "", (linked = `#${pilot}`));
    }
  }, LINK_MS);
  let [isResting, isOutdated] = [false, false];
  async function showLand() {
    isOutdated = true;
    if (isResting) return;
    for (isResting = true; isOutdated; ) {
      const started = performance.now();
      isOutdated = false;
      stage.redraw();
      for (let frames = 0; frames < 3; frames++) await new Promise(requestAnimationFrame);
      const rest = (performance.now() - started) * (1 / DRAWING_SHARE - 1);
      await new Promise((go) => setTimeout(go, rest));
    }
    isResting = false;
  }
  for (const type of ["add", "remove"]) land.addEventListener(type, showLand);
  land.addEventListener("change", () => (land.pending ? describe(land, pilot) : stage.redraw()));

  let linked;
  function goToLink() {
    pilot.goTo((linked = location.hash).slice(1));
    stage.redraw();
  }
  addEventListener("hashchange", goToLink);
  goToLink();
  canvas.focus();
  for (const type of ["keydown", "pointerdown", "wheel"]) {
    canvas.addEventListener(type, () => (byId("help").open = false), { passive: true });
  }
  window.land = land; // to try in the console
}

function describe({ profile, query, pending, error }, { x, y, z, heading }) {
  const size = profile.chunk_size;
  const names = [profile.name, `seed ${query.get("seed")}`, query.get("post")];
  const block = [x, y, z].map((at, axis) => `${"xyz"[axis]} ${at === null ? "…" : Math.floor(at)}`);
  const chunk = [x, y].map((at) => Math.floor(at / size));
  const facing = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"][Math.round(heading / 45) % 8];
  const waits = error?.isOffline ? " The land goes on once it does." : "";
  const texts = {
    world: names.filter(Boolean).join(" · "),
    position: `${block.join(", ")} · chunk ${chunk.join(", ")} · facing ${facing}`,
    progress: pending ? `Loading ${pending}…` : "",
    trouble: error ? error.message + waits : "",
  };
  for (const [id, text] of Object.entries(texts)) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
  byId("trouble").hidden = !error;
  byId("view").ariaBusy = pending > 0;
  byId("to-map").href = `./#${query}&at=${[x, y].map((at) => (at / size).toFixed(2))}&zoom=15`;
}

/** Calls `work` after `ms`, once for all the calls that were made in that time. */
function throttled(work, ms) {
  let timer = null;
  return () => {
    timer ??= setTimeout(() => {
      timer = null;
      work();
    }, ms);
  };
}
