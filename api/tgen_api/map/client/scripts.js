// Running a script that is held as text. client_module.py defines WORKER_SOURCE.

/** Node imports no blob, and a page's Content-Security-Policy should allow no data. */
export function urlOfScript(text) {
  if (!globalThis.Worker) return `data:text/javascript,${encodeURIComponent(text)}`;
  return URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
}
