// A level's controls: stepping, layers, groups, the legend, downloads, and the tile pointed at.

import { byId, counted, dotted, element } from "../dom.js";
import { showChoices } from "../forms.js";
import { clearNotice } from "../messages.js";

const DOWNLOADS = [
  ["json", "Data"],
  ["npz", "NumPy"],
  ["png", "Picture"],
  ["tgc", "Compact"],
  ["tmj", "Tiled"],
];

const segments = (id, title) =>
  element("fieldset", { id, className: "segments" }, element("legend", {}, title));

/** `urlOf` adds the world to a path. */
export function createPanel(view, map, urlOf) {
  const facts = element("p", { id: "level-facts", className: "quiet", role: "status" });
  const [layers, groups] = [segments("layer", "Layer"), segments("groups", "Show")];
  const legend = element("ul", { id: "tiles", className: "legend" });
  const downloads = element("div", { id: "downloads" });
  byId("world").after(createStepper(view), facts);
  byId("sections").append(
    element("section", {}, layers, groups, legend),
    element("details", { name: "tool" }, element("summary", {}, "Download"), downloads),
  );

  view.watch(["profile", "layer"], () => {
    const names = ["tiles", ...view.profile.layers.map(({ name }) => name)];
    const choices = names.map((name) => ({ value: name, label: name }));
    showChoices(layers, choices, view.layer, (layer) => view.set({ layer }));
    layers.hidden = names.length === 1;
  });
  view.watch(["profile", "seed", "options"], () => {
    clearNotice(byId("world"));
    downloads.replaceChildren(...createDownloads(view, urlOf));
  });

  const point = createReadout();
  let shown = null;
  for (const type of ["pointermove", "pointerdown"]) {
    byId("map").addEventListener(type, (event) => {
      point(shown, map.leaflet.mouseEventToLatLng(event), view.layer);
    });
  }

  return {
    show(level, markers) {
      shown = level;
      point(null);
      facts.textContent = level ? `${level.width} × ${level.height} tiles` : "";
      const kinds = new Map(level?.description.tiles.map((each) => [each.name, each]));
      legend.replaceChildren(...[...kinds.values()].slice(0, 200).map(createKey));
      const byGroup = Object.entries(level?.entities ?? {}).filter(([, all]) => all.length);
      const toggles = byGroup.map(([name, { length }]) => {
        const { colour } = markers.find(({ group }) => group === name);
        return createToggle(map, name, length, colour);
      });
      groups.replaceChildren(groups.firstChild, ...toggles);
      groups.hidden = !toggles.length;
    },
  };
}

function createStepper(view) {
  const row = element("div", { id: "stepper", className: "row" });
  const buttons = Object.entries({ Previous: -1, Next: 1 }).map(([name, step]) => {
    return [element("button", { ariaLabel: `${name} level` }, `${name} level`), step];
  });
  row.append(...buttons.map(([button]) => button));
  view.watch(["profile", "options"], () => {
    const option = view.profile.options.find(({ name }) => name === view.profile.level.option);
    row.hidden = !option;
    for (const [button, step] of option ? buttons : []) {
      const value = stepped(option, view.options[option.name], step);
      button.disabled = value === undefined;
      button.onclick = () => view.goTo({ [option.name]: value });
    }
  });
  return row;
}

/** The option's next or previous value, if it has one. */
function stepped({ choices, min, max }, value, step) {
  if (choices) return choices[choices.indexOf(value) + step];
  const number = Number(value) + step;
  return min <= number && number <= max ? number : undefined;
}

function createSwatch(colour) {
  const swatch = element("i", { className: "swatch colour" });
  swatch.style.background = colour;
  return swatch;
}

const createKey = ({ name, colour }) => element("li", {}, createSwatch(colour), name);

function createToggle(map, group, count, colour) {
  const box = element("input", { type: "checkbox", checked: map.isShowing(group) });
  box.onchange = () => map.showGroup(group, box.checked);
  const title = counted(count, "entity", "entities");
  return element("label", { title }, box, createSwatch(colour), group);
}

function createDownloads(view, urlOf) {
  const stem = [view.profile.name, view.seed, ...Object.entries(view.options).flat()].join("-");
  const link = (text, about, href, download) => {
    const ariaLabel = dotted(`Download ${text}`, about);
    const words = element("span", { className: "quiet" }, about);
    return element("a", { href, download, ariaLabel }, text, words);
  };
  return [
    ...DOWNLOADS.map(([format, about]) => {
      return link(`.${format}`, about, urlOf(`v1/chunks/0/0.${format}`), `${stem}.${format}`);
    }),
    // The server names this file as the .tmj expects it.
    link(".png", "Its tile set", urlOf("v1/chunks/0/0.png", { layer: "tileset" }), ""),
  ];
}

/** Gives a function that shows what lies at a place of a level. */
function createReadout() {
  const [place, tile] = ["at-position", "at-tile"].map((id) => element("dd", { id }, "–"));
  const rows = Object.entries({ Position: place, Tile: tile }).map(([name, value]) => {
    return element("div", {}, element("dt", {}, name), value);
  });
  byId("readout").replaceChildren(...rows);
  return (level, { lng, lat } = {}, layer = null) => {
    const [x, y] = [lng, lat].map(Math.floor);
    const id = level?.tiles[y]?.[x];
    const kind = level?.description.tiles.find((each) => each.id === id);
    place.textContent = kind ? `${x}, ${y}` : "–";
    tile.textContent = kind
      ? dotted(kind.name, kind.solid && "solid", valueOf(level, layer, x, y))
      : "–";
  };
}

function valueOf({ layers, description }, layer, x, y) {
  const described = description.layers.find(({ name }) => name === layer);
  if (!described) return null;
  const value = layers[layer][y][x];
  return `${layer} ${described.categories?.find(({ id }) => id === value)?.name ?? value}`;
}
