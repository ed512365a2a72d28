// The form that starts a game against the computer.

import { byId, html, onSubmit, revealBoard } from "./dom.js";
import { opposite, SIDES, START, turnOf } from "./fen.js";
import { Game } from "./game.js";
import { report } from "./notice.js";
import { ask } from "./server.js";

export class NewGame {
  #desk;
  #opponents;
  #fields = byId("new-game").elements;

  constructor(desk, setup) {
    [this.#desk, this.#opponents] = [desk, setup.opponents];
    const { opponent, rating, side, clock, start } = this.#fields;
    const group = (label, ranked) => {
      const listed = setup.opponents.filter((each) => each.ranked === ranked);
      const option = ({ label, player, search }) =>
        new Option(label, label, player === setup.players[0].name && !search);
      return html("optgroup", { label }, ...listed.map(option));
    };
    opponent.append(group("Weakest first", true), group("Others", false));
    [rating.min, rating.max] = setup.ratings;
    for (const field of [opponent, rating, clock]) field.addEventListener("change", () => this.#reseat());
    rating.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      rating.blur();
    });
    onSubmit(byId("new-game"), () => this.#startAsAsked().catch(report));
    byId("play-from-here").addEventListener("click", () => {
      const { fen } = desk.game.current;
      [start.value, side.value] = [fen === START ? "" : fen, turnOf(fen)];
      this.#start("Play from here", fen, this.#asked());
    });
    byId("rematch").addEventListener("click", () => {
      const { match, root } = desk.game;
      side.value = opposite(match.side);
      this.#start("Rematch", root.fen, { ...match, side: side.value, isRematch: true });
    });
    desk.paint(() => {
      const { player, rating: fixed } = this.#opponent();
      byId("rating-field").hidden = rating.disabled = Boolean(player || fixed); // A disabled field is not checked.
    });
  }

  seat(game, { side, opponent, clock, isRematch = false } = this.#asked()) {
    const seed = crypto.getRandomValues(new Uint32Array(1))[0];
    game.match = { side, opponent, clock, isRematch, seed, spent: 0, ending: null };
    [game.flipped, game.added] = [side === "b", Date.now()];
    game.tags = {
      Event: "Casual game",
      Date: new Date().toLocaleDateString("sv").replaceAll("-", "."),
      [SIDES[side]]: "You",
      [SIDES[opposite(side)]]: opponent.player ? opponent.label : `human:elo=${opponent.rating}`,
      ...(clock && { TimeControl: `${clock.initial}+${clock.increment}` }),
    };
  }

  #opponent() {
    return this.#opponents.find(({ label }) => label === this.#fields.opponent.value);
  }

  #asked() {
    const { rating, side, clock } = this.#fields;
    const typed = Number(rating.value);
    const isRating = Number.isInteger(typed) && typed >= rating.min && typed <= rating.max;
    const [initial, increment] = clock.value.split("+").map(Number);
    return {
      side: side.value || (Math.random() < 0.5 ? "w" : "b"),
      opponent: {
        ...this.#opponent(),
        rating: this.#opponent().rating ?? (isRating ? typed : Number(rating.defaultValue)),
      },
      clock: initial ? { initial, increment } : null,
    };
  }

  async #startAsAsked() {
    const { tree, notice } = await ask("read", { text: this.#fields.start.value.trim() || START });
    if (!tree) throw new Error(notice);
    this.#start("New game", new Game(tree).end.fen, this.#asked());
  }

  #start(name, fen, terms) {
    const game = Game.startingAt(fen);
    this.seat(game, terms);
    this.#desk.add(name, "play", game);
    revealBoard();
  }

  // Before the first move, no new game is needed for it.
  #reseat() {
    const { game } = this.#desk;
    if (!game.root.children.length && !game.match.ending) {
      this.seat(game, { ...this.#asked(), side: game.match.side });
      this.#desk.keep(game);
    }
    this.#desk.refresh();
  }
}
