// The controls of post-processing: which one, how strong, and the comparison with raw terrain.

import { byId } from "./dom.js";
import { showChoices } from "./forms.js";
import { postName, splitPost } from "./worlds.js";

const RAW = { name: null, description: "The generator's own terrain, unchanged." };

export function bindPost({ source, view }) {
  const processors = source.live ? source.catalogue.post_processors : [];
  // erode-1 is only for worlds that were stored with it, which a link can still name.
  const offered = processors.filter(({ name }) => name !== "erode-1" || name === view.post);
  const choices = [RAW, ...offered].map(({ name, description }) => {
    return { value: name, label: name ?? "raw", title: description };
  });
  byId("post").hidden = byId("compare-row").hidden = processors.length === 0;
  // A look at raw terrain, or at another processor, keeps each one's strength.
  const lastPosts = new Map();
  let lastPost = processors[0]?.name;
  view.watch(["post"], () => {
    const { name, description } = view.processor ?? RAW;
    lastPosts.set(name, view.post);
    lastPost = view.post ?? lastPost;
    const choose = (chosen) => view.set({ post: lastPosts.get(chosen) ?? chosen });
    showChoices(byId("post"), choices, name, choose);
    byId("post-description").textContent = description;
  });

  const box = byId("comparing");
  box.onchange = () => view.set({ compare: box.checked, post: lastPost });
  view.watch(["compare", "post"], () => (box.checked = view.comparing));
  if (source.live) bindStrength(view);
}

function bindStrength(view) {
  const slider = byId("strength");
  const label = (strength) => (byId("strength-value").textContent = strength);
  slider.oninput = () => label(slider.value);
  // Each strength is a world of its own, so none is asked for until the slider is let go.
  slider.onchange = () => {
    const { controls } = splitPost(view.post);
    view.set({ post: postName(view.processor, slider.valueAsNumber, controls) });
  };
  view.watch(["post"], () => {
    const range = view.processor?.strength;
    byId("strength-row").hidden = !range;
    if (!range) return;
    const strength = splitPost(view.post).strength ?? range.default;
    Object.assign(slider, { min: range.min, max: range.max, step: range.step, value: strength });
    label(strength);
  });
}
