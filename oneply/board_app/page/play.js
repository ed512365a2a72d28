// A game against the computer.

import { ends } from "./board.js";
import { Clock, isPaused, pauseEverywhere, resume } from "./clock.js";
import { byId, singleClicks } from "./dom.js";
import { opposite, SIDES, turnOf } from "./fen.js";
import { lineTo } from "./game.js";
import { NewGame } from "./new_game.js";
import { disable, notify, report } from "./notice.js";
import { showClocks } from "./seats.js";
import { ask, connection, pause } from "./server.js";
import { endingText } from "./words.js";

const SHORTEST_THOUGHT = 250; // Milliseconds. An instant reply is easy to miss.
const DRAW = "1/2-1/2";
const OFF_THE_BOARD = ["resignation", "agreement", "time", "time, with too little material to mate"];

const lossFor = (side) => (side === "w" ? "0-1" : "1-0");

export class Play {
  #desk;
  #board;
  #form;
  #clock;
  #shown = null; // The id of the game that was painted last, if that was in this mode.
  #thinking = null; // The position that the opponent is answering, and how to call that off.
  #premove = null; // Its game, the position that the opponent has yet to answer, and the move.

  constructor(desk, board, setup) {
    [this.#desk, this.#board, this.#form] = [desk, board, new NewGame(desk, setup)];
    this.#clock = new Clock({
      ticked: () => showClocks(desk.game, this.#clock),
      ranOut: (game) => this.#flag(game).catch(report),
      stopped: (game) => desk.keep(game),
    });
    desk.movers.play = (move) => this.#move(move);
    byId("take-back").addEventListener(
      "click",
      singleClicks(() => this.#takeBack()),
    );
    byId("resign").addEventListener("click", () =>
      desk.edit("Resign", (game) => this.#finish(game, { result: lossFor(game.match.side), reason: "resignation" })),
    );
    byId("resume").addEventListener("click", () => {
      resume(desk.game);
      desk.keep(desk.game);
      desk.refresh();
    });
    byId("offer-draw").addEventListener("click", () => this.#offerDraw().catch(report));
    byId("board").addEventListener("pointerdown", () => this.#setPremove(null), { capture: true });
    connection.addEventListener("change", () => this.#paint());
    desk.paint(() => this.#paint());
  }

  // While the opponent thinks, these are premoves.
  async movesToOffer({ legal, ending }, signal) {
    const { current, match, line } = this.#desk.game;
    if (ending || match.ending || current.children.length) return [[], match.side];
    return [turnOf(current.fen) === match.side ? legal : await ask("premoves", line, signal), match.side];
  }

  // Returns whether it took the move for later.
  premove(uci) {
    const { end, match } = this.#desk.game;
    if (turnOf(end.fen) === match.side) return false;
    this.#setPremove(uci);
    return true;
  }

  // The game that is there at first has no players yet.
  seat() {
    if (!this.#desk.game.match) this.#form.seat(this.#desk.game);
  }

  async show(pendingPosition, signal) {
    const { game } = this.#desk;
    const { ending, legal } = await pendingPosition;
    signal.throwIfAborted();
    if (game.current !== game.end || game.match.ending) return this.#think(game);
    if (ending) {
      this.#finish(game, ending);
      this.#desk.keep(game);
      return this.#desk.refresh();
    }
    if (turnOf(game.end.fen) !== game.match.side) return this.#think(game);
    const wanted = this.#premove?.uci;
    const waiting = legal.find(({ uci }) => [wanted, `${wanted}q`].includes(uci));
    this.#setPremove(null);
    if (waiting) this.#move(waiting);
  }

  #paint() {
    const { game, mode } = this.#desk;
    const hasArrived = mode === "play" && this.#shown !== game.id;
    this.#shown = mode === "play" ? game.id : null;
    // Or else this tab would show a clock that stands, while another one's runs out.
    if (hasArrived && isPaused(game) && pauseEverywhere(game)) this.#desk.keep(game);
    const isOn = mode === "play" && !game.match.ending;
    if (!isOn || isPaused(game) || this.#thinking?.node !== game.end) this.#stopThinking();
    const isPremoveHere = this.#premove?.game === game && [game.end, game.end.parent].includes(this.#premove.after);
    if (!isOn || !isPremoveHere) this.#setPremove(null);
    const isStuck = connection.isWaiting || this.#thinking?.failed;
    this.#clock.run(isOn && !isStuck ? game : null);
    showClocks(game, this.#clock);
    if (mode !== "play") return;

    const { side, opponent, ending } = game.match;
    const name = opponent.player ? opponent.label : `a model of people rated ${opponent.rating}`;
    const [isOver, isEmpty] = [ending && "The game is over.", !game.root.children.length && "No move has been played."];
    byId("resume").hidden = !isPaused(game);
    byId("play-status").textContent = this.#status(game);
    byId("play-detail").textContent = `You have ${SIDES[side]} against ${name}.`;
    disable(
      byId("take-back"),
      !OFF_THE_BOARD.includes(ending?.reason) && !ownLastMove(game) && "You have not moved yet.",
    );
    for (const id of ["resign", "offer-draw"]) disable(byId(id), isOver || isEmpty);
    for (const id of ["analyse-game", "review-game", "rematch"]) disable(byId(id), isEmpty);
  }

  #status(game) {
    const { current, end, match } = game;
    if (connection.isWaiting && !match.ending) return "Waiting for the server…";
    if (current !== end) return "An earlier position";
    if (match.ending) return endingText(match.ending);
    if (isPaused(game)) return "Paused";
    if (turnOf(end.fen) === match.side) return "Your move";
    return this.#thinking?.failed ? "Your opponent could not move" : "Thinking…";
  }

  #move(move) {
    if (!this.#desk.game.match.ending) this.#desk.edit(`Play ${move.san}`, (game) => this.#clock.press(game, move));
    return true;
  }

  #setPremove(uci) {
    const { game } = this.#desk;
    this.#premove = uci && { game, after: game.end, uci };
    this.#board.mark("premove", uci ? ends(uci) : []);
  }

  // It goes on while the user looks through the game.
  async #think(game) {
    const { end, match } = game;
    const isItsTurn = !match.ending && !isPaused(game) && turnOf(end.fen) !== match.side;
    if (!isItsTurn || (this.#thinking && !this.#thinking.failed)) return;
    const thinking = (this.#thinking = { node: end, requests: new AbortController() });
    this.#paint();
    const { signal } = thinking.requests;
    const { player, rating, search } = match.opponent;
    const time = match.clock && {
      clock: Math.floor(this.#clock.left(game, opposite(match.side))),
      pace: match.clock.initial + 40 * match.clock.increment,
    };
    try {
      const question = { ...lineTo(end), player, rating, search, seed: match.seed, ...time };
      const [{ move, ending }] = await Promise.all([ask("reply", question, signal), pause(SHORTEST_THOUGHT, signal)]);
      signal.throwIfAborted();
      this.#clock.press(game, move);
      if (ending) this.#finish(game, ending);
    } catch (error) {
      thinking.failed = true;
      if (!signal.aborted) this.#paint();
      throw error;
    }
    this.#desk.keep(game);
    this.#desk.refresh();
  }

  #stopThinking() {
    this.#thinking?.requests.abort();
    this.#thinking = null;
  }

  #finish(game, ending) {
    [game.match.ending, game.tags.Result, game.current] = [ending, ending.result, game.end];
    if (ending.reason.startsWith("time")) game.tags.Termination = "Time forfeit";
  }

  async #flag(game) {
    const side = turnOf(game.end.fen);
    const end = (ending) => {
      this.#finish(game, ending);
      this.#desk.keep(game);
      this.#desk.refresh();
    };
    const loss = { result: lossFor(side), reason: "time" };
    end(loss);
    const { canMate } = await ask("position", lineTo(game.end));
    if (!canMate[opposite(side)] && game.match.ending === loss) end({ result: DRAW, reason: OFF_THE_BOARD.at(-1) });
  }

  async #offerDraw() {
    const { game } = this.#desk;
    const { accepted } = await ask("offer_draw", { ...lineTo(game.end), to_white: game.match.side === "b" });
    if (game !== this.#desk.game || game.match.ending) return;
    if (accepted) this.#desk.edit("Agree a draw", () => this.#finish(game, { result: DRAW, reason: "agreement" }));
    else notify("Your opponent declines the draw.", { calm: true });
  }

  // After a resignation, a draw by agreement or a fallen flag, it takes back only that.
  #takeBack() {
    this.#setPremove(null);
    this.#desk.edit("Take back", (game) => {
      if (!OFF_THE_BOARD.includes(game.match.ending?.reason)) game.remove(ownLastMove(game));
      [game.match.ending, game.tags.Result] = [null, "*"];
      delete game.tags.Termination;
      this.#clock.restart(game);
    });
  }
}

const ownLastMove = (game) => game.mainLine.findLast((node) => turnOf(node.parent.fen) === game.match.side);
