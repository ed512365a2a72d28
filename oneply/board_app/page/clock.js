// The clocks of a game against the computer. Each move's comment has its mover's time, as in any PGN.

import { clockCommand, clockOf } from "./comments.js";
import { turnOf } from "./fen.js";
import { newId, pathTo } from "./game.js";

const MILLISECONDS_A_TICK = 100;
const FREE_PLIES = 2; // The clocks start once both sides have moved.

// A game's clock runs in one tab alone, which its `match.runsIn` names. The name is handed over at a reload. At other
// times it is not in the tab's storage, which a duplicated tab would get a copy of.
const TAB_KEY = "oneply-tab";
const THIS_TAB = sessionStorage.getItem(TAB_KEY) ?? newId();
sessionStorage.removeItem(TAB_KEY);
addEventListener("pagehide", () => sessionStorage.setItem(TAB_KEY, THIS_TAB));

const isTimed = ({ match, mainLine }) => Boolean(match?.clock) && !match.ending && mainLine.length > 0;

export const isPaused = (game) => isTimed(game) && game.match.runsIn !== THIS_TAB;

export function resume(game) {
  game.match.runsIn = THIS_TAB;
}

// In every tab. Returns whether that changes the game.
export function pauseEverywhere(game) {
  if (!isTimed(game) || !game.match.runsIn) return false;
  game.match.runsIn = null;
  return true;
}

// The seconds that a side had after its last move up to `node`, or undefined if the game does not say.
export function secondsAt(game, node, side) {
  const own = pathTo(node).findLast((each) => turnOf(each.parent.fen) === side);
  return own ? clockOf(own.comments) : game.match?.clock?.initial;
}

export class Clock {
  #game = null; // While the clock runs.
  #since = 0;
  #timer;
  #events;

  // `events` has ticked(), ranOut(game) and stopped(game).
  constructor(events) {
    this.#events = events;
    addEventListener("pagehide", () => this.run(null));
  }

  // Runs for the side to move in `game`, or with null for nobody.
  run(game) {
    const wanted = game && isTimed(game) && !isPaused(game) && game.mainLine.length >= FREE_PLIES ? game : null;
    if (wanted === this.#game) return;
    const stopped = this.#game;
    if (stopped) stopped.match.spent = this.#spent(stopped);
    [this.#game, this.#since] = [wanted, performance.now()];
    clearInterval(this.#timer);
    if (stopped) this.#events.stopped(stopped);
    if (wanted) this.#timer = setInterval(() => this.#tick(), MILLISECONDS_A_TICK);
  }

  isRunning(game, side) {
    return game === this.#game && turnOf(game.end.fen) === side;
  }

  left(game, side) {
    const spent = turnOf(game.end.fen) === side ? this.#spent(game) : 0;
    return Math.max(secondsAt(game, game.end, side) - spent, 0);
  }

  // Adds a move to the game, with what is left of its mover's time.
  press(game, move) {
    const { clock } = game.match;
    const isFree = game.mainLine.length < FREE_PLIES;
    const left = clock && this.left(game, turnOf(game.end.fen)) + (isFree ? 0 : clock.increment);
    const node = game.append(move);
    if (clock) node.comments = [clockCommand(left)];
    this.restart(game);
  }

  restart(game) {
    [game.match.spent, this.#since] = [0, performance.now()];
    if (game.match.clock) resume(game);
  }

  #spent(game) {
    return game.match.spent + (game === this.#game ? (performance.now() - this.#since) / 1000 : 0);
  }

  #tick() {
    const game = this.#game;
    this.#events.ticked();
    if (this.left(game, turnOf(game.end.fen)) > 0) return;
    this.run(null);
    this.#events.ranOut(game);
  }
}
