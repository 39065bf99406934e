// Small helpers for the document. Text only ever enters it as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const isPhone = () => matchMedia("(max-width: 720px), (max-height: 500px)").matches;

export function counted(count, singular, plural = `${singular}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;
}

export function onSubmit(form, action) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    byId("notice").hidden = true;
    try {
      await action();
    } catch (error) {
      showError(error);
    }
  });
}

/** Exactly `count` numbers from text such as "12, -7" or "(12 -7)", or null. */
export function parseNumbers(text, count) {
  const words = text
    .replaceAll("−", "-")
    .split(/[\s,;()[\]]+/)
    .filter(Boolean);
  const numbers = words.map(Number);
  return numbers.length === count && numbers.every(Number.isFinite) ? numbers : null;
}

let noticeTimer;

export function showError(error, { seconds = 10 } = {}) {
  if (error.name === "AbortError") return;
  const notice = byId("notice");
  notice.textContent = error.message;
  notice.hidden = false;
  notice.onclick = () => (notice.hidden = true);
  clearTimeout(noticeTimer);
  if (seconds) noticeTimer = setTimeout(notice.onclick, seconds * 1000);
}

const hints = new Map();

/** Set a line of advice, or clear it with a falsy text. The newest topic shows. */
export function setHint(topic, text) {
  if (text) hints.set(topic, text);
  else hints.delete(topic);
  const hint = byId("hint");
  const newest = [...hints.values()].at(-1) ?? "";
  if (hint.textContent !== newest) hint.textContent = newest;
  hint.hidden = !newest;
}
