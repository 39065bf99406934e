// The operator's token, and the requests that need it.

import { byId, reveal } from "./dom.js";
import { markField, onSubmit, readField } from "./forms.js";
import { requestJson, requestLines } from "./requests.js";

const ANSWER_SECONDS = 30;

export class Operator {
  // Kept in memory only: never in the URL, and never in the browser's storage.
  #token = null;
  #listeners = [];

  constructor() {
    onSubmit(byId("unlock"), () => this.#unlock());
    // There is one form for the token, in whichever section that needs it was opened last.
    for (const section of document.querySelectorAll("details:has([data-needs-token])")) {
      const bringForm = () => {
        if (!section.open) return;
        section.querySelector("summary").after(byId("unlock"));
        reveal(section);
      };
      section.addEventListener("toggle", bringForm);
      bringForm();
    }
  }

  get isUnlocked() {
    return this.#token !== null;
  }

  /** Call `listener` each time that the token is taken or lost. */
  onChange(listener) {
    this.#listeners.push(listener);
  }

  async call(url, method = "GET", body = undefined) {
    const token = this.#token;
    try {
      return await requestJson(url, withToken(token, method, body));
    } catch (error) {
      throw this.#explained(error, token);
    }
  }

  async *stream(url, body, signal) {
    const token = this.#token;
    try {
      yield* requestLines(url, { ...withToken(token, "POST", body), signal });
    } catch (error) {
      throw this.#explained(error, token);
    }
  }

  #explained(error, token) {
    if (error.status !== 401) return error;
    const stale = new Error("The server has a new token since it started again. Give that one.");
    // The answer may come after the right token has been given.
    if (token === this.#token) this.#setToken(null);
    return Object.assign(stale, { owner: byId("unlock"), quiet: this.isUnlocked });
  }

  async #unlock() {
    const field = byId("token");
    const token = readField(field, (text) => {
      if (!/^[ -~]+$/.test(text.trim()))
        throw new Error("A token has only plain ASCII characters.");
      return text.trim();
    });
    try {
      await requestJson("v1/jobs", withToken(token));
    } catch (error) {
      if (error.status !== 401) throw error;
      const problem = "That token is wrong. Use TGEN_TOKEN, or the one that tgen serve printed.";
      markField(field, problem);
      throw new Error(problem);
    }
    field.value = "";
    this.#setToken(token);
    const section = field.closest("details");
    section.querySelector("[data-first]").focus();
    reveal(section);
  }

  #setToken(token) {
    this.#token = token;
    byId("unlock").hidden = this.isUnlocked;
    for (const part of document.querySelectorAll("[data-needs-token]")) {
      part.hidden = !this.isUnlocked;
    }
    for (const listener of this.#listeners) listener();
  }
}

function withToken(token, method = "GET", body = undefined) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  return { method, headers, body: JSON.stringify(body), seconds: ANSWER_SECONDS };
}
