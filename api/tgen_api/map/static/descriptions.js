// What each download and post-processor is, for someone who has not read the manual.

export const FORMATS = {
  png: "Shaded picture",
  r16: "16-bit heightmap",
  glb: "3D mesh, glTF",
  vox: "MagicaVoxel",
  qb: "Qubicle",
  json: "Heights, entities",
  npz: "NumPy arrays",
  tgc: "Whole, compact",
};

export const RAW = "The generator's own terrain, unchanged.";

export const POSTS = {
  erode: "A neural network cuts gullies, as rain would. Water, trees and buildings stay.",
  "erode-1": "The first erosion network, for the chunks that were stored with it.",
};

export const OTHER_POST = "A network that this server's operator has added.";
