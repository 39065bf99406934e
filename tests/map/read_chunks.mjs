// What tgc.js makes of chunks, as JSON for the tests to compare with Python's reading.

export function readAll(decode, bytes, [low, high], stride) {
  const chunk = decode(bytes);
  const columns = [];
  for (let j = 0; j < chunk.size; j += stride) {
    for (let i = 0; i < chunk.size; i += stride) {
      const [x, y] = [chunk.x * chunk.size + i, chunk.y * chunk.size + j];
      const blocks = [];
      for (let z = low; z < high; z++) {
        const { name, role, colour } = chunk.blockAt(x, y, z);
        blocks.push(role === "air" || role === "water" ? role : [name, role, ...colour]);
      }
      const layers = Object.keys(chunk.layers).map((name) => chunk.layerAt(name, x, y));
      const value = chunk.values?.[j * chunk.size + i] ?? null;
      columns.push({ height: chunk.heightAt(x, y), blocks, layers, value });
    }
  }
  const plain = (key, value) => (typeof value === "bigint" ? String(value) : value);
  return JSON.stringify({ columns, entities: chunk.entities }, plain);
}
