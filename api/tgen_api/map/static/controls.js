// The card of controls: which world, where in it, and what to draw.

import { byId, element, isPhone, onSubmit, parseNumbers } from "./dom.js";
import { CHUNK_ZOOM, contains } from "./geometry.js";
import { parseSeed } from "./view.js";

export function bindControls({ config, source, view }) {
  for (const part of document.querySelectorAll("[data-needs-server]")) part.hidden = !source.live;
  byId("fold").onclick = () => showControls(byId("sections").hidden);
  showControls(!isPhone());
  bindWorld(view);
  bindGoTo(view);
  bindLayers(view, config.ramp);
  bindPost(view, source.live ? source.catalogue.posts : []);
}

export function showControls(open) {
  byId("sections").hidden = !open;
  byId("fold").setAttribute("aria-expanded", open);
}

function bindWorld(view) {
  const { profiles } = view.catalogue;
  const [choice, seed] = [byId("profile"), byId("seed")];
  choice.append(...profiles.map(({ name }) => new Option(name, name)));
  choice.onchange = () => {
    const profile = profiles[choice.selectedIndex];
    view.set({ profile, chunk: null, ...view.startOf(profile) });
  };

  const chooseSeed = () => view.set({ seed: parseSeed(seed.value) });
  onSubmit(byId("world"), chooseSeed);
  seed.onchange = () => byId("world").requestSubmit();

  view.watch(["profile", "seed", "post"], () => {
    const summary = [view.profile.name, view.seed, view.post].filter((part) => part !== null);
    choice.value = view.profile.name;
    seed.value = view.seed;
    byId("description").textContent = view.profile.description;
    byId("summary").textContent = summary.join(" · ");
    document.title = `${summary.join(" · ")} – tgen map`;
  });
}

function bindGoTo(view) {
  onSubmit(byId("go"), () => {
    const unit = byId("unit").value;
    const place = parseNumbers(byId("place").value, 2);
    if (!place) throw new Error(`Give the ${unit} as two numbers: x, y.`);

    const perChunk = unit === "block" ? view.profile.chunk_size : 1;
    const [x, y] = place.map((number) => (Math.floor(number) + 0.5) / perChunk);
    if (!contains(view.profile.bounds, Math.floor(x), Math.floor(y))) {
      const [x0, y0, x1, y1] = view.profile.bounds;
      const range = (low, high) => `${low * perChunk} to ${(high + 1) * perChunk - 1}`;
      throw new Error(
        `That ${unit} is off the map, where x runs from ${range(x0, x1)} and y from ${range(y0, y1)}.`,
      );
    }
    view.set({ x, y, zoom: Math.max(view.zoom, CHUNK_ZOOM) });
    if (isPhone()) showControls(false);
  });
}

function bindLayers(view, ramp) {
  const gradient = ramp.map(({ colour }) => `rgb(${colour})`).join();
  const bar = element("i", {});
  bar.style.background = `linear-gradient(90deg, ${gradient})`;
  const marks = ramp.map(({ height }, index) => element("span", {}, index % 2 ? "" : `${height}`));
  byId("ramp").append(bar, element("p", {}, ...marks));

  bindChoice(view, "layer");
  view.watch(["layer"], () => (byId("ramp").hidden = view.layer !== "height"));
  for (const key of ["grid", "markers"]) {
    byId(key).onchange = () => view.set({ [key]: byId(key).checked });
    view.watch([key], () => (byId(key).checked = view[key]));
  }
}

function bindPost(view, posts) {
  byId("post").hidden = byId("compare-row").hidden = posts.length === 0;
  for (const name of ["", ...posts]) {
    const radio = element("input", { type: "radio", name: "post", value: name });
    byId("post").append(element("label", {}, radio, name || "raw"));
  }
  bindChoice(view, "post");

  const box = byId("comparing");
  box.onchange = () => view.set({ compare: box.checked, post: view.post ?? posts[0] });
  view.watch(["compare", "post"], () => (box.checked = view.comparing));
}

/** Tie a group of radio buttons to the view's key of the same name. The empty value is null. */
function bindChoice(view, key) {
  const group = byId(key);
  group.onchange = ({ target }) => view.set({ [key]: target.value || null });
  view.watch([key], () => {
    for (const radio of group.elements) radio.checked = radio.value === (view[key] ?? "");
  });
}
