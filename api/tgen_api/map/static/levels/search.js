// Finding seeds whose level meets a condition.

import { byId, counted, element } from "../dom.js";
import { onSubmit, readField } from "../forms.js";
import { showError } from "../messages.js";
import { Operator } from "../operator.js";
import { nameOf, parseSeed } from "../worlds.js";

const MOST_HITS = 50;

/** `unlock` is the form for the token. */
export function bindSearch(view, unlock) {
  const where = element("input", { id: "where", autocomplete: "off", spellcheck: false });
  const seeds = element("input", { id: "seeds", autocomplete: "off", value: "1..1000" });
  const stop = element("button", { type: "button", hidden: true }, "Stop");
  const row = (...parts) => element("div", { className: "row" }, ...parts);
  const form = element(
    "form",
    { id: "new-search", hidden: true },
    row(element("label", {}, "Condition", where)),
    row(
      element("label", {}, "First..last", seeds),
      element("button", { className: "primary" }, "Search"),
      stop,
    ),
  );
  const status = element("p", { id: "searched", className: "quiet", role: "status" });
  const hits = element("div", { id: "seed-hits", className: "row" });
  where.dataset.first = form.dataset.needsToken = "";
  const summary = element("summary", {}, "Find seeds");
  byId("sections").append(
    element("details", { name: "tool" }, summary, unlock, form, status, hits),
  );
  const operator = new Operator();

  view.watch(["profile"], () => {
    const [group] = view.profile.entity_groups;
    where.placeholder = group ? `count(${group}) > 0` : "mean(solid) < 0.5";
  });

  let running = new AbortController();
  stop.onclick = () => running.abort();
  onSubmit(form, () => {
    const range = readField(seeds, (text) => {
      const ends = text.split(/\.{2,3}|…/);
      if (ends.length !== 2) throw new Error("Give the seeds as first..last, such as 1..1000.");
      return ends.map((each) => parseSeed(each, view.profile));
    });
    running.abort();
    running = new AbortController();
    search(range, running.signal).catch((error) => showError(error, { owner: form }));
  });

  async function search(range, signal) {
    const { profile, options } = view;
    const body = { profile: profile.name, options, seeds: range, limit: MOST_HITS };
    body.where = where.value || where.placeholder;
    const name = nameOf({ ...view.world, seed: "" });
    hits.replaceChildren();
    status.textContent = "";
    stop.hidden = false;
    try {
      for await (const line of operator.stream("v1/search/seeds", body, signal)) {
        if (line.type === "error") throw new Error(line.detail);
        const failed = line.failed ? `, ${line.failed} failed` : "";
        status.textContent = `${name}: ${line.found} of ${counted(line.searched, "seed")}${failed}. ${line.cause ?? ""}`;
        if (line.type !== "hit") continue;
        const seed = String(line.seed);
        const onclick = () => view.set({ profile, seed, options });
        hits.append(element("button", { onclick, ariaLabel: `Open seed ${seed}` }, seed));
      }
    } finally {
      if (signal === running.signal) stop.hidden = true;
    }
  }
}
