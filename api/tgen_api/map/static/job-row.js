// One job in the list: what it is for, how it is doing, and what can be done with it.

import { counted, dotted, element } from "./dom.js";
import { onPress } from "./forms.js";
import { nameOf } from "./worlds.js";

const ACTIONS = {
  queued: ["pause", "cancel"],
  running: ["pause", "cancel"],
  paused: ["resume", "cancel"],
  failed: ["resume", "cancel"],
};

export const isActive = ({ state }) => state === "queued" || state === "running";

/** A job that is done may still lack the chunks that failed. */
export const isUnfinished = ({ state, missing }) =>
  state in ACTIONS || (state === "done" && missing > 0);

export class JobRow {
  #state = element("span", { className: "state" });
  #buttons = [element("button", {}), element("button", {})];
  #progress = element("progress", { ariaLabel: "Progress" });
  #counts = element("p", { className: "quiet" });
  #remark = element("p", { className: "quiet remark" });

  /** `show` goes to the job's area. It is null where this map lacks the job's world. */
  constructor(job, { act, show }) {
    for (const button of this.#buttons) onPress(button, () => act(button.value));
    const [x0, y0, x1, y1] = job.bounds;
    const area = element("button", { className: "link", title: "Go there", disabled: !show });
    Object.assign(area, { textContent: `${x0}, ${y0} to ${x1}, ${y1}`, onclick: show });
    this.node = element(
      "li",
      {},
      element("div", { className: "row" }, this.#state, ...this.#buttons),
      this.#progress,
      this.#counts,
      element("p", { className: "quiet" }, `${nameOf(job)} · `, area),
      this.#remark,
    );
  }

  /** `waiting` says why a queued job has not begun. */
  update(job, waiting) {
    const { state, total, generated, skipped, failed, missing, failures, error } = job;
    const isIncomplete = state === "done" && missing > 0;
    this.node.classList.toggle("failed", state === "failed" || missing > 0);
    this.#state.textContent = isIncomplete ? "ended with failures" : state;
    const actions = isIncomplete ? ["retry"] : (ACTIONS[state] ?? []);
    this.#buttons.forEach((button, index) => {
      const action = actions[index] ?? "";
      Object.assign(button, { value: action, textContent: action, hidden: !action });
    });
    const stored = generated + skipped + failed - missing;
    Object.assign(this.#progress, { max: total, value: stored });
    this.#counts.textContent = dotted(
      `${stored.toLocaleString("en")} of ${counted(total, "chunk")}`,
      missing && `${missing.toLocaleString("en")} failed`,
    );
    this.#remark.textContent = state === "queued" ? waiting : (error ?? failures[0]?.cause ?? "");
  }
}
