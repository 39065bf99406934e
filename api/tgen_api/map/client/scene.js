// Pieces of land as three.js objects. The caller passes three.js in, so that any copy of it serves.

import { WATER_OPACITY } from "./mesh.js";

const materialsByLibrary = new WeakMap();

function materialsOf(THREE) {
  if (!materialsByLibrary.has(THREE)) {
    const water = { transparent: true, opacity: WATER_OPACITY, depthWrite: false };
    materialsByLibrary.set(THREE, {
      ground: new THREE.MeshLambertMaterial({ vertexColors: true }),
      water: new THREE.MeshLambertMaterial({
        vertexColors: true,
        side: THREE.DoubleSide,
        ...water,
      }),
    });
  }
  return materialsByLibrary.get(THREE);
}

/** A group at the piece's place in the world. Free it with `disposeObject`. */
export function createObject(THREE, { x, y, meshes }) {
  const [group, materials] = [new THREE.Group(), materialsOf(THREE)];
  for (const { positions, normals, colours, indices, isWater } of meshes) {
    const geometry = new THREE.BufferGeometry()
      .setAttribute("position", new THREE.BufferAttribute(positions, 3))
      .setAttribute("normal", new THREE.BufferAttribute(normals, 3, true))
      .setAttribute("color", new THREE.BufferAttribute(colours, 3, true))
      .setIndex(new THREE.BufferAttribute(indices, 1));
    group.add(new THREE.Mesh(geometry, isWater ? materials.water : materials.ground));
  }
  group.position.set(x, 0, y);
  return group;
}

export function disposeObject(group) {
  group.removeFromParent();
  for (const mesh of group.children) mesh.geometry.dispose();
}
