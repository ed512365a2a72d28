// Every game, kept in the browser, and the steps by which this tab can undo its changes to them.

const PREFIX = "oneply-game-"; // A key for each game, so that two tabs never write over each other's.
const HISTORY = "oneply-history";
const MOST_STEPS = 200;

const hashOf = (text = "") => [...text].reduce((hash, each) => (Math.imul(hash, 31) + each.codePointAt(0)) | 0, 0);

export class Store {
  listing = 0; // Rises whenever a game comes or goes.
  #texts = new Map();
  #unsaved = new Set();
  #steps;

  // `changedElsewhere` gets the id of a game that another tab has changed.
  constructor(changedElsewhere) {
    for (const key of Object.keys(localStorage))
      if (key.startsWith(PREFIX)) this.#texts.set(key.slice(PREFIX.length), localStorage.getItem(key));
    const { undo = [], redo = [], left = {} } = JSON.parse(sessionStorage.getItem(HISTORY)) ?? {};
    this.#steps = { undo, redo };
    for (const [id, hash] of Object.entries(left)) if (hash !== hashOf(this.#texts.get(id))) this.#forgetSteps(id);
    // A page that the browser kept while it was away has missed the other tabs' changes.
    addEventListener("pageshow", ({ persisted }) => persisted && !this.isFull && location.reload());
    addEventListener("storage", ({ key, newValue }) => {
      if (!key?.startsWith(PREFIX)) return;
      const id = key.slice(PREFIX.length);
      this.#hold(id, newValue);
      this.#forgetSteps(id);
      changedElsewhere(id);
    });
    addEventListener("pagehide", () => this.#saveSteps());
    addEventListener("beforeunload", (event) => this.isFull && event.preventDefault());
  }

  get isFull() {
    return this.#unsaved.size > 0;
  }

  get(id) {
    return JSON.parse(this.#texts.get(id) ?? null);
  }

  // Newest first, and those that came together in their own order.
  all() {
    const records = [...this.#texts.values()].map((text) => JSON.parse(text));
    return records.sort((one, other) => other.added - one.added || one.place - other.place);
  }

  // A change that belongs to the step before it, such as the opponent's reply.
  put(id, record) {
    this.#write({ [id]: record && JSON.stringify(record) });
  }

  // `records` are by id, and null deletes one. `view` is what the tab showed before. Steps in a row with one `group`
  // are undone together.
  commit(name, records, view, group) {
    const texts = Object.fromEntries(Object.entries(records).map(([id, each]) => [id, each && JSON.stringify(each)]));
    const { undo } = this.#steps;
    const before = this.#write(texts);
    if (group && undo.at(-1)?.group === group) undo.at(-1).texts = { ...before, ...undo.at(-1).texts };
    else undo.push({ name, texts: before, view, group });
    this.#steps = { undo: undo.slice(-MOST_STEPS), redo: [] };
  }

  // `way` is "undo" or "redo".
  nextStep(way) {
    return this.#steps[way].at(-1)?.name;
  }

  // Returns the view to go back to.
  takeStep(way, view) {
    const step = this.#steps[way].pop();
    this.#steps[way === "undo" ? "redo" : "undo"].push({ name: step.name, texts: this.#write(step.texts), view });
    return step.view;
  }

  // Returns the texts that were there before.
  #write(texts) {
    const before = Object.fromEntries(Object.keys(texts).map((id) => [id, this.#texts.get(id) ?? null]));
    for (const [id, text] of Object.entries(texts)) this.#hold(id, text);
    for (const id of new Set([...Object.keys(texts), ...this.#unsaved])) {
      try {
        if (this.#texts.has(id)) localStorage.setItem(PREFIX + id, this.#texts.get(id));
        else localStorage.removeItem(PREFIX + id);
        this.#unsaved.delete(id);
      } catch {
        this.#unsaved.add(id);
      }
    }
    return before;
  }

  // For a game that another tab has changed. Undoing one of this tab's steps would undo that work too.
  #forgetSteps(id) {
    for (const way of ["undo", "redo"]) this.#steps[way] = this.#steps[way].filter(({ texts }) => !(id in texts));
  }

  #hold(id, text) {
    if (this.#texts.has(id) !== (text !== null)) this.listing += 1;
    if (text === null) this.#texts.delete(id);
    else this.#texts.set(id, text);
  }

  // As many of the latest as there is room for.
  #saveSteps(most = MOST_STEPS) {
    const latest = (steps) => (most ? steps.slice(-most) : []);
    const [undo, redo] = [latest(this.#steps.undo), latest(this.#steps.redo)];
    const ids = new Set([...undo, ...redo].flatMap(({ texts }) => Object.keys(texts)));
    const left = Object.fromEntries([...ids].map((id) => [id, hashOf(this.#texts.get(id))]));
    try {
      sessionStorage.setItem(HISTORY, JSON.stringify({ undo, redo, left }));
    } catch {
      if (most) this.#saveSteps(most >> 1);
    }
  }
}
