// What the terrain can be coloured by. A layer has a `name`, and may have `categories` or a `ramp`.
// Its `owner` is "preview" if chunks lack it, and "post" if raw chunks do.

/** Of the layers that post-processors add. */
const UNITS = {
  flow: "16 × log₂ of the columns that drain through here. 160 is about 1,000: a stream.",
  wear: "Blocks worn away.",
  deposit: "Blocks of sediment.",
};

export function layersOf(profile, processor) {
  const ramp = profile.height_ramp;
  const added = processor?.layers ?? [];
  const isNotIn = (layers) => (layer) => !layers.some(({ name }) => name === layer.name);
  const own = [
    ...profile.layers.filter(isNotIn(added)),
    ...added.map((layer) => ({ description: UNITS[layer.name], ...layer, owner: "post" })),
  ];
  return [
    { name: "colour", label: "Colour" },
    { name: "height", label: "Height", ramp, description: "With trees and roofs, in blocks." },
    { name: "ground", label: "Ground", ramp, description: "Without trees and roofs, in blocks." },
    ...own,
    ...profile.preview.layers.filter(isNotIn(own)).map((layer) => ({ ...layer, owner: "preview" })),
  ];
}

/** For a category whose profile names no colour. docs/formats.md states the hash. */
export function ownColour(id) {
  const mixed = ((Math.imul(id + 1, 0x9e3779b1) >>> 8) & 0x7f7f7f) + 0x505050;
  return `rgb(${mixed & 255}, ${(mixed >> 8) & 255}, ${mixed >> 16})`;
}

export const formatNumber = (number) =>
  String(Number.isInteger(number) ? number : Number(number.toPrecision(4)));
