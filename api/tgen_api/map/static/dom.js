// Small helpers for the document. Text only ever enters it as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Scroll a card, by as little as will do, until `node` is in sight. */
export const reveal = (node) => node.scrollIntoView({ block: "nearest" });

export function counted(count, singular, plural = `${singular}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;
}

/** The parts that are not empty, with dots between them. */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Exactly `count` numbers from text such as "12, -7" or "(12 -7)", or null. */
export function parseNumbers(text, count) {
  const words = text
    .replaceAll("−", "-")
    .split(/[\s,;()[\]]+/)
    .filter(Boolean);
  const numbers = words.map(Number);
  return numbers.length === count && numbers.every(Number.isFinite) ? numbers : null;
}
