// A game against the computer.

import { endingText } from "./analysis.js";
import { byId, onSubmit, playerOptions } from "./dom.js";
import { opposite, SIDES, START, turnOf } from "./fen.js";
import { endOf, Game } from "./game.js";
import { showTitle } from "./notation.js";
import { ask, pause, report } from "./server.js";

const SHORTEST_THOUGHT = 250; // Milliseconds. An instant reply is easy to miss.
const A_PERSON = "person";

export class Play {
  #desk;
  #players;
  #fields = byId("new-game").elements;

  // `study` opens a copy of a game in another mode.
  constructor(desk, setup, study) {
    [this.#desk, this.#players] = [desk, setup.players];
    this.#fields.opponent.append(...playerOptions(setup.players), new Option("human, at a rating", A_PERSON));
    [this.#fields.rating.min, this.#fields.rating.max] = setup.ratings;
    this.#fields.opponent.addEventListener("change", () => this.#changeOpponent());
    this.#fields.rating.addEventListener("change", () => this.#changeOpponent());
    byId("rating-field").hidden = this.#fields.opponent.value !== A_PERSON;
    onSubmit(byId("new-game"), () => this.#startAsAsked().catch(report));
    byId("take-back").addEventListener("click", () => this.#takeBack());
    byId("resign").addEventListener("click", () => this.#resign());
    byId("analyse-game").addEventListener("click", () => study("analyse", desk.game));
    byId("review-game").addEventListener("click", () => study("review", desk.game));
    byId("play-from-here").addEventListener("click", () => {
      const { fen } = desk.game.current;
      this.#fields.start.value = fen === START ? "" : fen;
      this.#fields.side.value = turnOf(fen);
      desk.open("play", this.#newGame(fen));
    });
  }

  async #startAsAsked() {
    const text = this.#fields.start.value.trim();
    const { tree, notice } = await ask("read", { text: text || START });
    if (!tree) throw new Error(notice);
    this.#desk.open("play", this.#newGame(endOf(new Game(tree).root).fen));
  }

  #newGame(fen) {
    const game = Game.startingAt(fen);
    this.#seat(game, this.#fields.side.value || (Math.random() < 0.5 ? "w" : "b"));
    return game;
  }

  // The opponent is kept by name, since a restarted server may list its players in another order.
  #seat(game, side) {
    const opponent = this.#players[this.#fields.opponent.value]?.name ?? null;
    const rating = Number(
      this.#fields.rating.validity.valid ? this.#fields.rating.value : this.#fields.rating.defaultValue,
    );
    game.match = { side, opponent, rating, seed: crypto.getRandomValues(new Uint32Array(1))[0], resigned: false };
    game.flipped = side === "b";
    const names = { [SIDES[side]]: "You", [SIDES[opposite(side)]]: opponent ?? `human:elo=${rating}` };
    game.tags = { Event: "Casual game", Date: new Date().toLocaleDateString("sv").replaceAll("-", "."), ...names };
  }

  // Before the first move, no new game is needed for it.
  #changeOpponent() {
    const { game } = this.#desk;
    byId("rating-field").hidden = this.#fields.opponent.value !== A_PERSON;
    if (game.root.children.length) return;
    this.#seat(game, game.match.side);
    this.#desk.refresh();
  }

  #ownLastMove() {
    const { game } = this.#desk;
    return game.mainLine.findLast((node) => turnOf(node.parent.fen) === game.match.side);
  }

  #takeBack() {
    const { game } = this.#desk;
    if (game.match.resigned) game.match.resigned = false;
    else game.remove(this.#ownLastMove());
    game.tags.Result = "*";
    this.#desk.refresh();
  }

  #resign() {
    const { game } = this.#desk;
    game.match.resigned = true;
    game.tags.Result = game.match.side === "w" ? "0-1" : "1-0";
    game.current = endOf(game.root);
    this.#desk.refresh();
  }

  mayMove({ ending }) {
    const { current, match } = this.#desk.game;
    return !ending && !match.resigned && !current.children.length && turnOf(current.fen) === match.side;
  }

  async show(pendingPosition, signal) {
    const { game } = this.#desk;
    if (!game.match) this.#seat(game, "w");
    const { side, opponent, rating, resigned } = game.match;
    const say = (status) => (byId("play-status").textContent = status);
    byId("play-detail").textContent =
      `You have ${SIDES[side]} against ${opponent ?? `a model of people rated ${rating}`}.`;
    byId("take-back").disabled = !resigned && !this.#ownLastMove();
    byId("analyse-game").disabled = byId("review-game").disabled = !game.root.children.length;

    const { ending } = await pendingPosition;
    if (ending) game.tags.Result = ending.result;
    byId("resign").disabled = (game.tags.Result ?? "*") !== "*";
    showTitle(game.tags);
    this.#desk.save();
    if (game.current.children.length) return say("An earlier position");
    if (ending || resigned) return say(endingText(ending ?? { result: game.tags.Result, reason: "resignation" }));
    if (turnOf(game.current.fen) === side) return say("Your move");
    say("Thinking…");
    await this.#reply(game, signal).catch((error) => {
      if (!signal.aborted) say("Your opponent could not move");
      throw error;
    });
  }

  async #reply({ line, match: { opponent, rating, seed } }, signal) {
    const player = opponent === null ? null : this.#players.findIndex(({ name }) => name === opponent);
    if (player === -1) throw new Error(`The server was started without ${opponent}. Begin a new game.`);
    const [{ uci }] = await Promise.all([
      ask("reply", { ...line, player, rating, seed }, signal),
      pause(SHORTEST_THOUGHT, signal),
    ]);
    if (!signal.aborted) this.#desk.play(uci);
  }
}
