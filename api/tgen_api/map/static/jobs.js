// Pre-generation, for whoever holds the token: start a job, steer it, and watch it fill in.

import * as L from "leaflet";
import { AreaPicker } from "./area-picker.js";
import { isPhone, showControls, viewOfRect } from "./cards.js";
import { byId, counted, reveal } from "./dom.js";
import { onSubmit } from "./forms.js";
import { NEAR_ZOOM, cornersOf } from "./geometry.js";
import { JobRow, isActive, isUnfinished } from "./job-row.js";
import { showError } from "./messages.js";
import { connection } from "./requests.js";
import { WORLD_KEYS } from "./view.js";
import { isSameWorld } from "./worlds.js";

const ACTIVE_POLL_MS = 1000;
const IDLE_POLL_MS = 10000;
const MOST_FINISHED = 3;

export function bindJobs(page) {
  const { map, view, operator } = page;
  const picker = new AreaPicker(map, view);
  const list = new JobList(page);

  onSubmit(byId("new-job"), async () => {
    const body = { rect: picker.read(), ...view.world };
    const job = await operator.call("v1/jobs", "POST", body);
    picker.clear();
    list.goTo(job);
    await list.refresh(job);
  });

  const refresh = () => list.refresh().catch(showError);
  operator.onChange(refresh);
  connection.onReturn(refresh);
  map.on("recover", refresh);
  view.watch(WORLD_KEYS, refresh);
}

class JobList {
  #rows = new Map();
  #known = new Map();
  #overlay = L.layerGroup();
  #timer;
  #turn = 0;
  #toReveal = null;
  /** The ids of the jobs that have ended while this page was open, in that order. */
  #ended = [];

  constructor({ map, view, terrain, operator }) {
    Object.assign(this, { view, terrain, operator });
    this.#overlay.addTo(map);
  }

  /** `started` is a job that was just made or steered. It may have ended before it is listed. */
  async refresh(started = null) {
    if (started) {
      this.#known.set(started.id, started);
      this.#toReveal = started.id;
    }
    const turn = ++this.#turn;
    clearTimeout(this.#timer);
    if (!this.operator.isUnlocked) return void this.#overlay.clearLayers();
    try {
      const jobs = [];
      for (const job of (await this.operator.call("v1/jobs")).jobs) {
        jobs.push(await this.#withFailuresLeft(job));
      }
      if (turn === this.#turn) this.#show(jobs);
    } finally {
      const pause = [...this.#known.values()].some(isActive) ? ACTIVE_POLL_MS : IDLE_POLL_MS;
      const again = () => this.refresh().catch(showError);
      if (turn === this.#turn) this.#timer = setTimeout(again, pause);
    }
  }

  goTo(job) {
    const world = this.view.choiceOf(job);
    // Near tiles generate by themselves, so only far ones show a job's progress.
    const place = viewOfRect(job.bounds, world.profile, NEAR_ZOOM - 1);
    this.view.set({ ...world, ...place, chunk: null, mark: null });
  }

  /** The job with only the `failures` that are still not stored, and how many are `missing`. */
  async #withFailuresLeft(job) {
    if (!job.failed || isActive(job)) return { ...job, missing: job.failed };
    const old = this.#known.get(job.id);
    const isSettled = old && !(old.missing && isSameWorld(job, this.view.world));
    if (isSettled && old.state === job.state && old.failed === job.failed) return old;
    const { failures } = await this.operator.call(`v1/jobs/${job.id}/failures`);
    return { ...job, failures, missing: job.failed - job.failures.length + failures.length };
  }

  /** `jobs` come the oldest first, which is the order that they run in. */
  #show(jobs) {
    const over = jobs.filter((job) => !isUnfinished(job));
    const wasUnfinished = ({ id }) => this.#known.has(id) && isUnfinished(this.#known.get(id));
    const isNews = (job) => wasUnfinished(job) || job.id === this.#toReveal;
    this.#ended.push(...over.filter(isNews).map(({ id }) => id));
    const endOf = ({ id }) => this.#ended.lastIndexOf(id);
    const finished = over.sort((a, b) => endOf(a) - endOf(b)).slice(-MOST_FINISHED);
    const listed = jobs.filter((job) => isUnfinished(job) || finished.includes(job));
    for (const [id, row] of this.#rows) {
      if (listed.some((job) => job.id === id)) continue;
      row.node.remove();
      this.#rows.delete(id);
    }
    // Rows are updated in place, or a button would lose the focus at every poll.
    for (const job of listed) {
      if (!this.#rows.has(job.id)) this.#addRow(job);
      this.#rows.get(job.id).update(job, this.#whyWaiting(job, jobs));
      const old = this.#known.get(job.id);
      if (isActive(job) || old?.state !== job.state) this.terrain.loader.hurry();
      if (old && isActive(old)) announceFailure(job);
    }
    if (this.#rows.has(this.#toReveal)) reveal(this.#rows.get(this.#toReveal).node);
    this.#toReveal = null;
    this.#known = new Map(jobs.map((job) => [job.id, job]));
    this.#draw(listed.filter((job) => isSameWorld(job, this.view.world)));
  }

  #addRow(job) {
    const act = async (action) => {
      await this.refresh(await this.operator.call(`v1/jobs/${job.id}/${action}`, "POST"));
    };
    const show = () => {
      if (isPhone()) showControls(false);
      this.goTo(job);
    };
    const row = new JobRow(job, { act, show: this.view.choiceOf(job) && show });
    this.#rows.set(job.id, row);
    byId("jobs").prepend(row.node);
  }

  #whyWaiting(job, jobs) {
    if (!this.view.choiceOf(job)) return "It waits for a server that has its world.";
    const earlier = jobs.slice(0, jobs.indexOf(job));
    const ahead = jobs.filter((each) => each.state === "running" || earlier.includes(each));
    const count = ahead.filter(isActive).length;
    if (count) return `It waits for ${counted(count, "job")} ahead of it: they run one at a time.`;
    return "It is next. If it does not start, the server's log says why.";
  }

  #draw(jobs) {
    const outline = (rect, className) => {
      this.#overlay.addLayer(L.rectangle(cornersOf(rect), { className, interactive: false }));
    };
    this.#overlay.clearLayers();
    for (const job of jobs) {
      if (isUnfinished(job) && job.state !== "done") outline(job.bounds, "job");
      for (const { x, y } of job.failures) outline([x, y, x, y], "failure");
    }
  }
}

/** The list may be out of sight, as it is on a phone. */
function announceFailure({ state, missing, error }) {
  if (state === "failed") showError(new Error(`A job has failed. ${error}`));
  if (state !== "done" || !missing) return;
  const chunks = counted(missing, "chunk");
  showError(new Error(`A job has ended, but ${chunks} failed. Pre-generate has why, and Retry.`));
}
