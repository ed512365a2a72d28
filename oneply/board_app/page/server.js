// Asking the server, and waiting for it while it is down.

import { byId } from "./dom.js";

const MILLISECONDS_BETWEEN_TRIES = 700;
const STOPPING = 503;

// Sends "change" when `isWaiting` does.
export const connection = Object.assign(new EventTarget(), { isWaiting: false, canReload: () => true });

let firstSetup = null;
let waiting = null;

// Resolves once the server answers, however long it is away.
export async function ask(route, question, signal) {
  let reply;
  while (!(reply = await post(route, question, signal))) {
    await (waiting ??= waitForServer());
    signal?.throwIfAborted();
  }
  const { response, text } = reply;
  if (route === "setup") firstSetup = text;
  if (response.ok) return JSON.parse(text);
  if (response.status === 413) throw new Error("That is too large for the page. For many games, use oneply review.");
  if (response.headers.get("Content-Type") === "application/json") throw new Error(JSON.parse(text).error);
  throw new Error(`The server failed with status ${response.status}. Its terminal has the details.`);
}

// Gives null if nobody answers.
async function post(route, question, signal) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(question) };
  const reply = await fetch(`api/${route}`, { ...request, signal })
    .then(async (response) => ({ response, text: await response.text() }))
    .catch(() => null);
  signal?.throwIfAborted();
  return reply?.response.status === STOPPING ? null : reply;
}

async function waitForServer() {
  setWaiting(true);
  let reply;
  do await pause(MILLISECONDS_BETWEEN_TRIES);
  while (!(reply = await post("setup", {})));
  // It has other players now.
  if (firstSetup && reply.text !== firstSetup && connection.canReload()) await new Promise(() => location.reload());
  waiting = null;
  setWaiting(false);
}

function setWaiting(isWaiting) {
  connection.isWaiting = isWaiting;
  byId("waiting").hidden = !isWaiting;
  connection.dispatchEvent(new Event("change"));
}

export function pause(milliseconds, signal) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds)).then(() => signal?.throwIfAborted());
}
