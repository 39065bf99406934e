// The operator's token, and the requests that need it.

import { byId } from "./dom.js";
import { markField, onSubmit, readField } from "./forms.js";
import { requestJson, requestLines } from "./requests.js";

export class Operator {
  // Kept in memory only: never in the URL, and never in the browser's storage.
  #token = null;
  #listeners = [];

  constructor() {
    onSubmit(byId("unlock"), () => this.#unlock());
    // There is one form for the token, in whichever section that needs it was opened last.
    for (const section of document.querySelectorAll("details:has([data-needs-token])")) {
      section.addEventListener("toggle", () => {
        if (section.open) section.querySelector("summary").after(byId("unlock"));
      });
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
    try {
      return await requestJson(url, withToken(this.#token, method, body));
    } catch (error) {
      throw this.#explained(error);
    }
  }

  async *stream(url, body, signal) {
    try {
      yield* requestLines(url, { ...withToken(this.#token, "POST", body), signal });
    } catch (error) {
      throw this.#explained(error);
    }
  }

  #explained(error) {
    if (error.status !== 401) return error;
    this.#setToken(null);
    return new Error("The server has a new token since it started again. Give that one.");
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
    field.closest("details").querySelector("[data-first]").focus();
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
  return { method, headers, body: JSON.stringify(body) };
}
