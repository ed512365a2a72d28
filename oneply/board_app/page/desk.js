// What this tab shows: a mode, its game, and what the server says of the position.

import { Game } from "./game.js";
import { ask, notify, report } from "./server.js";

const STORED = "oneply-games-1";

export class Desk {
  mode = "analyse";
  position = null; // Its legal moves and any ending. Null until the server answers.
  #games = { play: new Game(), study: new Game() }; // Analysis and review share the second.
  #views = [];
  #requests = new AbortController();

  // Session storage belongs to one tab and survives a reload.
  constructor() {
    const stored = JSON.parse(sessionStorage.getItem(STORED)) ?? {};
    for (const [name, game] of Object.entries(stored)) this.#games[name] = Game.fromJSON(game);
  }

  get game() {
    return this.#games[this.mode === "play" ? "play" : "study"];
  }

  // After each change, `view` gets a promise of the position, and a signal that aborts at the next change.
  watch(view) {
    this.#views.push(view);
  }

  open(mode, game) {
    this.mode = mode;
    if (game) this.#games[mode === "play" ? "play" : "study"] = game;
    this.refresh();
  }

  replaceStudy(game) {
    this.#games.study = game;
    this.refresh();
  }

  go(node) {
    if (!node || node === this.game.current) return;
    this.game.current = node;
    this.refresh();
  }

  play(uci) {
    const move = this.position?.legal.find((each) => each.uci === uci);
    if (!move) return;
    this.game.play(move);
    this.refresh();
  }

  refresh() {
    this.#requests.abort();
    const { signal } = (this.#requests = new AbortController());
    this.position = null;
    notify(null);
    const position = ask("position", this.game.line, signal).then((answer) => (this.position = answer));
    for (const view of this.#views) Promise.resolve(view(position, signal)).catch((error) => report(error, true));
    this.save();
  }

  save() {
    try {
      sessionStorage.setItem(STORED, JSON.stringify(this.#games));
    } catch {
      notify("The browser has no room to keep this game, so a reload would lose it.");
    }
  }
}
