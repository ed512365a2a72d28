// Trying mistakes again, until a good move is found. The tries leave the game as it is.

import { byId, percent, revealBoard } from "./dom.js";
import { SIDES, turnOf } from "./fen.js";
import { Game } from "./game.js";
import { disable, report } from "./notice.js";
import { ask, pause } from "./server.js";

const SHOWN_MILLISECONDS = 700; // Before a wrong move is taken back.

export class Retry {
  isJudging = false;
  #desk;
  #mistakes = [];
  #place = 0;
  #judge;

  constructor(desk) {
    this.#desk = desk;
    desk.movers.review = (move) => desk.scratch && (this.#try(move).catch(report), true);
    byId("retry-answer").addEventListener("click", () => {
      const { better_line } = this.#mistakes[this.#place];
      this.#say(`The review prefers ${better_line.join(" ")}.`);
    });
    byId("retry-next").addEventListener("click", () => this.#pose(this.#place + 1));
    byId("retry-stop").addEventListener("click", () => desk.open("review"));
    desk.paint(() => desk.scratch || (this.isJudging = false));
  }

  // Each is its entry in a report, with its game's `tags` unless that is the open one.
  start(mistakes, judge) {
    [this.#mistakes, this.#judge] = [mistakes, judge];
    this.#pose(0);
    revealBoard();
  }

  #pose(place) {
    const { fen, move, tags = this.#desk.game.tags } = this.#mistakes[(this.#place = place)];
    const side = turnOf(fen);
    this.#desk.scratch = Object.assign(Game.startingAt(fen), { flipped: side === "b" });
    this.#desk.scratch.tags = { ...tags, Result: "*" };
    this.isJudging = false;
    byId("retry-title").textContent = `Mistake ${place + 1} of ${this.#mistakes.length}`;
    disable(byId("retry-next"), place + 1 === this.#mistakes.length && "That was the last one.");
    this.#say(`${move} was played. Find a better move for ${SIDES[side]}.`);
    this.#desk.refresh();
  }

  async #try(move) {
    const game = this.#desk.scratch;
    const isFirstMove = game.current === game.root;
    this.isJudging = isFirstMove;
    this.#desk.edit("", () => game.play(move));
    if (!isFirstMove) return;
    this.#say(`Judging ${move.san}…`);
    let isGood = false;
    try {
      const { judgement, loss } = await this.#verdict(move, game.line);
      if (game !== this.#desk.scratch) return;
      isGood = !judgement;
      this.#say(isGood ? `${move.san} is a good move.` : `${move.san} gives away ${percent(loss)}. Try again.`, isGood);
      if (!isGood) await pause(SHOWN_MILLISECONDS);
    } finally {
      if (game === this.#desk.scratch) {
        this.isJudging = false;
        const tried = game.root.children.find(({ uci }) => uci === move.uci);
        this.#desk.edit("", () => isGood || game.remove(tried));
      }
    }
  }

  // Of the two moves that the review compared, it has the last word.
  #verdict({ san }, line) {
    const mistake = this.#mistakes[this.#place];
    if (san === mistake.better) return { judgement: null };
    return san === mistake.san ? mistake : ask("attempt", { ...line, player: this.#judge });
  }

  #say(text, isGood = false) {
    byId("retry-status").textContent = text;
    byId("retry-status").classList.toggle("good", isGood);
  }
}
