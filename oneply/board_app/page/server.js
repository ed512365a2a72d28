// Asking the server, and telling the user when that fails.

import { byId } from "./dom.js";

class Unreachable extends Error {}

export async function ask(route, question, signal) {
  let response, text;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`api/${route}`, { method: "POST", headers, body: JSON.stringify(question), signal });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw new Unreachable("The server does not answer. Is oneply serve still running?");
  }
  signal?.throwIfAborted();
  if (response.ok) return JSON.parse(text);
  if (response.status === 413) throw new Error("That is too large for the page. For many games, use oneply review.");
  if (response.headers.get("Content-Type") === "application/json") throw new Error(JSON.parse(text).error);
  throw new Error(`The server failed with status ${response.status}. Its terminal has the details.`);
}

export function notify(message, canRetry = false) {
  byId("notice").hidden = !message;
  byId("notice").firstElementChild.textContent = message ?? "";
  byId("retry").hidden = !canRetry;
}

// A request that the page itself gave up is no failure.
export function report(error, canRetry = error instanceof Unreachable) {
  if (error.name !== "AbortError") notify(error.message, canRetry);
}

export function pause(milliseconds, signal) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds)).then(() => signal.throwIfAborted());
}
