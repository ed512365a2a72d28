// What this tab shows: a mode, its game, and what the server says of the position. All changes to games pass here.

import { Game } from "./game.js";
import { notify, report } from "./notice.js";
import { ask, connection } from "./server.js";
import { Store } from "./store.js";

const VIEW = "oneply-view";
const FULL = "The browser has no room for more, so a reload would lose your latest changes. Delete some old games.";

export class Desk {
  mode = "analyse";
  position = null; // Its legal moves and any ending. Null until the server answers.
  scratch = null; // A game for the moment, shown in place of the mode's own and never stored.
  store = new Store((id) => this.#changedElsewhere(id));
  movers = {}; // By mode: what becomes of the user's move, unless it simply joins the game.
  #games; // Analysis and review share one.
  #views = [];
  #painters = [];
  #requests = new AbortController();

  // A reload shows what this tab showed, and a new tab what the last one did.
  constructor() {
    connection.canReload = () => !this.store.isFull;
    this.#restore(JSON.parse(sessionStorage.getItem(VIEW) ?? localStorage.getItem(VIEW)) ?? { mode: this.mode });
  }

  get game() {
    return this.scratch ?? this.#games[slotOf(this.mode)];
  }

  // After each change, `view` gets a promise of the position, and a signal that aborts at the next change.
  watch(view) {
    this.#views.push(view);
  }

  // The same for what needs no server. It is also called after a change that leaves the position as it was.
  paint(painter) {
    this.#painters.push(painter);
  }

  open(mode, game) {
    [this.mode, this.scratch] = [mode, null];
    if (game) this.#games[slotOf(mode)] = game;
    this.refresh();
  }

  // Opens a new game. `others` are the records of any that came with it.
  add(name, mode, game, others = []) {
    const earlier = this.#games[slotOf(mode)];
    const records = Object.fromEntries([[game.id, game.record], ...others.map((each) => [each.id, each])]);
    this.store.commit(name, records, this.#view);
    this.open(mode, game);
    if (earlier.record && !this.store.isFull) notify("The game that was open is kept under Games.", { calm: true });
  }

  remove(id) {
    this.store.commit("Delete a game", { [id]: null }, this.#view);
    this.#restore(this.#view);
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
    const known = this.game.current.children.find((child) => child.uci === uci);
    if (this.movers[this.mode]?.(move)) return;
    if (known) this.go(known);
    else this.edit(`Play ${move.san}`, (game) => game.play(move));
  }

  // `change` gets the game, and can be undone.
  edit(name, change, game = this.game) {
    this.#commit(name, change, game);
    this.refresh();
  }

  annotate(name, change, group) {
    this.#commit(name, change, this.game, group);
    this.#repaint();
  }

  // For a change that the user did not make.
  keep(game) {
    game.version += 1;
    if (this.holds(game)) this.store.put(game.id, game.record);
  }

  // Stores a changed copy of a game, which may be open. Steps in a row with one name are undone together.
  replace(name, game) {
    this.store.commit(name, { [game.id]: game.record }, this.#view, name);
    this.#changedElsewhere(game.id);
  }

  // False once an undo, a deletion or another tab has replaced it.
  holds(game) {
    return Object.values(this.#games).includes(game);
  }

  // Tries on a scratch game are no steps, and the steps before them are out of sight.
  nextStep(way) {
    return this.scratch ? undefined : this.store.nextStep(way);
  }

  takeStep(way) {
    if (!this.nextStep(way)) return;
    this.#restore(this.store.takeStep(way, this.#view));
    this.refresh();
  }

  refresh() {
    this.#requests.abort();
    const { signal } = (this.#requests = new AbortController());
    this.position = null;
    const position = ask("position", this.game.line, signal).then((answer) => (this.position = answer));
    notify(null);
    for (const view of this.#views)
      Promise.resolve(view(position, signal)).catch((error) => report(error, { canRetry: true }));
    this.#repaint();
  }

  #commit(name, change, game, group) {
    const view = this.#view;
    change(game);
    game.version += 1;
    if (game !== this.scratch) this.store.commit(name, { [game.id]: game.record }, view, group);
  }

  #repaint() {
    for (const painter of this.#painters) painter();
    try {
      for (const storage of [sessionStorage, localStorage]) storage.setItem(VIEW, JSON.stringify(this.#view));
    } catch {
      notify(FULL);
    }
    if (this.store.isFull) notify(FULL);
  }

  get #view() {
    const place = ({ id, path, flipped }) => ({ id, path, flipped });
    return { mode: this.mode, play: place(this.#games.play), study: place(this.#games.study) };
  }

  #restore({ mode, play, study }) {
    const game = ({ id, path = [], flipped = false } = {}) => {
      const record = this.store.get(id);
      const open = Object.values(this.#games ?? {}).find((each) => each.id === id);
      // Work in progress, such as a review, holds the object.
      if (record && JSON.stringify(open?.record) === JSON.stringify(record))
        return Object.assign(open, { path, flipped });
      const found = record?.tree ? Game.fromRecord(record) : new Game();
      return Object.assign(found, { id: record && !record.tree ? found.id : (id ?? found.id), path, flipped });
    };
    [this.mode, this.scratch, this.#games] = [mode, null, { play: game(play), study: game(study) }];
  }

  #changedElsewhere(id) {
    if (!Object.values(this.#games).some((game) => game.id === id)) return this.#repaint();
    const { play } = this.#games;
    const [followsTheGame, { scratch }] = [!play.current.children.length, this];
    this.#restore(this.#view);
    this.scratch = scratch;
    if (followsTheGame) this.#games.play.current = this.#games.play.end;
    this.refresh();
  }
}

const slotOf = (mode) => (mode === "play" ? "play" : "study");
