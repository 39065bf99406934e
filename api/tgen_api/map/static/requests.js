// Asking the server, and noticing when it goes away and comes back.

import { byId, pause } from "./dom.js";

const PROBE_MS = 1000;
const GATEWAY_STATUSES = [502, 503, 504];

export class RequestError extends Error {
  constructor(message, response) {
    super(message);
    this.status = response?.status;
    this.retrySeconds = Number(response?.headers.get("Retry-After")) || null;
  }
}

/** One line on the page tells of all of these, for as long as the server is away. */
export class OfflineError extends Error {
  message = "The server does not answer.";
  quiet = true;
}

class Connection {
  isOffline = false;
  #listeners = [];

  /** Call `listener` each time that the server answers again. */
  onReturn(listener) {
    this.#listeners.push(listener);
  }

  /** The error to throw in place of one from the network. */
  lost(error) {
    if (error?.name === "AbortError") return error;
    if (!this.isOffline) this.#awaitReturn();
    return new OfflineError();
  }

  async #awaitReturn() {
    const answers = () =>
      fetch("static/icon.svg", { cache: "no-store" }).then(
        ({ ok }) => ok,
        () => false,
      );
    this.#setOffline(true);
    do await pause(PROBE_MS);
    while (!(await answers()));
    this.#setOffline(false);
    for (const listener of this.#listeners) listener();
  }

  #setOffline(isOffline) {
    this.isOffline = isOffline;
    byId("offline").hidden = !isOffline;
  }
}

export const connection = new Connection();

function rethrow(error) {
  throw connection.lost(error);
}

/**
 * Like fetch, but any failure is an error that a person can read. It gives up on an answer that
 * has not begun within `seconds`.
 */
async function open(url, { seconds, ...options } = {}) {
  const patience = new AbortController();
  const timer = seconds && setTimeout(() => patience.abort(), 1000 * seconds);
  options.signal?.throwIfAborted();
  if (seconds) options.signal?.addEventListener("abort", () => patience.abort());
  const response = await fetch(url, seconds ? { ...options, signal: patience.signal } : options)
    .catch((error) => {
      if (!patience.signal.aborted || options.signal?.aborted) rethrow(error);
      throw new RequestError(
        `The server gave no answer in ${seconds} seconds. It may still do what was asked, so ` +
          "look at its log before you try again.",
      );
    })
    .finally(() => clearTimeout(timer));
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  // With no detail, that is a proxy which cannot reach the server.
  if (!detail && GATEWAY_STATUSES.includes(response.status)) throw connection.lost();
  throw new RequestError(detail ?? `The server answered ${response.status}.`, response);
}

/** An answer's `headers`, and its whole `body` as a Blob. */
export async function request(url, options) {
  const response = await open(url, options);
  return { headers: response.headers, body: await response.blob().catch(rethrow) };
}

/** The objects of an answer that has one to a line, as they come. */
export async function* requestLines(url, options) {
  const response = await open(url, options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { done, value } = await reader.read().catch(rethrow);
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      options.signal.throwIfAborted();
      yield JSON.parse(line);
    }
  }
}

export async function requestJson(url, options) {
  const response = await open(url, options);
  return JSON.parse(await response.text().catch(rethrow));
}
