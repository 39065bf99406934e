// Pre-generation, for whoever holds the token: start a job, steer it, and watch it fill in.

import * as L from "leaflet";
import { AreaPicker } from "./area-picker.js";
import { showControls } from "./controls.js";
import { byId, counted, element, isPhone, onSubmit, showError } from "./dom.js";
import { NEAR_ZOOM, cornersOf } from "./geometry.js";
import { requestJson } from "./sources.js";

const ACTIVE_POLL_MS = 1000;
const IDLE_POLL_MS = 10000;
const MOST_FINISHED = 3;
const ACTIONS = {
  queued: ["pause", "cancel"],
  running: ["pause", "cancel"],
  paused: ["resume", "cancel"],
  failed: ["resume"],
};

const isActive = ({ state }) => state === "queued" || state === "running";
const isOpen = (job) => isActive(job) || job.state === "paused";

export function bindJobs({ map, view, terrain }) {
  const picker = new AreaPicker(map, view);
  const overlay = L.layerGroup().addTo(map);
  const rows = new Map();
  // Kept in memory only: never in the URL, and never in the browser's storage.
  let token = null;
  let timer;
  let anyActive = false;

  async function call(path, method = "GET", body = undefined) {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    try {
      return await requestJson(`v1/jobs${path}`, { method, headers, body: JSON.stringify(body) });
    } catch (error) {
      if (error.status !== 401) throw error;
      setToken(null);
      throw new Error("That token is wrong. Use TGEN_TOKEN, or the one that tgen serve printed.");
    }
  }

  function setToken(value) {
    token = value;
    byId("unlock").hidden = token !== null;
    byId("new-job").hidden = byId("jobs").hidden = token === null;
  }

  async function poll() {
    if (token === null) return;
    try {
      const { jobs } = await call("");
      show(jobs.filter((job) => job.profile === view.profile.name && job.seed === view.seed));
    } finally {
      clearTimeout(timer);
      const pause = anyActive ? ACTIVE_POLL_MS : IDLE_POLL_MS;
      timer = setTimeout(() => poll().catch(showError), pause);
    }
  }

  function show(jobs) {
    jobs.sort((a, b) => new Date(b.created) - new Date(a.created));
    const finished = jobs.filter((job) => !isOpen(job)).slice(0, MOST_FINISHED);
    const listed = jobs.filter((job) => isOpen(job) || finished.includes(job));
    for (const [id, row] of rows) {
      if (listed.some((job) => job.id === id)) continue;
      row.node.remove();
      rows.delete(id);
    }
    // Rows are updated in place, or a button would lose the focus at every poll.
    for (const job of listed.toReversed()) {
      if (!rows.has(job.id)) {
        const act = (action) => call(`/${job.id}/${action}`, "POST").then(poll).catch(showError);
        rows.set(job.id, new JobRow(act));
        byId("jobs").prepend(rows.get(job.id).node);
      }
      if (rows.get(job.id).update(job)) terrain.loader.hurry();
    }
    anyActive = jobs.some(isActive);
    if (anyActive) terrain.loader.hurry();
    drawJobs(
      overlay,
      listed.filter((job) => job.post === view.post),
    );
  }

  onSubmit(byId("unlock"), async () => {
    const given = byId("token").value.trim();
    if (!/^[ -~]+$/.test(given)) throw new Error("A token has only plain ASCII characters.");
    token = given;
    await poll();
    setToken(given);
    byId("token").value = "";
    byId("draw").focus();
  });

  onSubmit(byId("new-job"), async () => {
    const { rect } = picker;
    if (!rect) throw new Error("Draw an area first, or type it as four whole numbers.");
    const job = await call("", "POST", { rect, ...view.world });
    picker.clear();
    if (isPhone()) showControls(false);
    // Near tiles generate by themselves, so only far ones show a job's progress.
    map.fitBounds(cornersOf(job.bounds), { maxZoom: NEAR_ZOOM - 1, padding: [40, 40] });
    await poll();
  });

  view.watch(["profile", "seed", "post"], () => poll().catch(showError));
}

function drawJobs(overlay, jobs) {
  const outline = (rect, className) =>
    L.rectangle(cornersOf(rect), { className, interactive: false });
  overlay.clearLayers();
  for (const job of jobs) {
    if (isOpen(job)) overlay.addLayer(outline(job.bounds, "job"));
    for (const { x, y } of job.failures) overlay.addLayer(outline([x, y, x, y], "failure"));
  }
}

class JobRow {
  #state = element("span", {});
  #buttons = [element("button", {}), element("button", {})];
  #progress = element("progress", { ariaLabel: "Progress" });
  #counts = element("p", { className: "quiet" });
  #trouble = element("p", { className: "quiet" });

  constructor(act) {
    for (const button of this.#buttons) button.onclick = () => act(button.value);
    const heading = element("div", { className: "row" }, this.#state, ...this.#buttons);
    this.node = element("li", {}, heading, this.#progress, this.#counts, this.#trouble);
  }

  /** Returns whether the job's state has changed. */
  update({ state, post, total, generated, skipped, failed, failures, error }) {
    const changed = this.#state.textContent !== state;
    this.#state.textContent = state;
    this.#buttons.forEach((button, index) => {
      const action = ACTIONS[state]?.[index] ?? "";
      Object.assign(button, { value: action, textContent: action, hidden: !action });
    });
    Object.assign(this.#progress, { max: total, value: generated + skipped + failed });
    const stored = `${(generated + skipped).toLocaleString("en")} of ${counted(total, "chunk")}`;
    this.#counts.textContent = [stored, post, failed && `${failed} failed`]
      .filter(Boolean)
      .join(" · ");
    this.#trouble.textContent = error ?? failures[0]?.cause ?? "";
    return changed;
  }
}
