// Reviewing all the games that were loaded together, and practising each kind of mistake in them.

import { byId, html, percent } from "./dom.js";
import { Game } from "./game.js";
import { treeOf } from "./library.js";
import { report } from "./notice.js";
import { ask } from "./server.js";

const KINDS_SHOWN = 8;
const MOST_GAMES = 100; // A browser's store has room for little more.

export class Coach {
  #desk;
  #library;
  #choices;
  #retry;
  #requests = null; // While it reviews.

  // `choices` gives the judge, the rating and the personal model that the user has chosen.
  constructor(desk, library, choices, retry) {
    [this.#desk, this.#library, this.#choices, this.#retry] = [desk, library, choices, retry];
    byId("review-all").addEventListener("click", () => this.#start());
    byId("coach-dialog").addEventListener("close", () => this.#requests?.abort());
    desk.paint(() => (byId("review-all").hidden = byId("other-games").hidden));
  }

  async #start() {
    const { signal } = (this.#requests = new AbortController());
    byId("coach-kinds").replaceChildren();
    byId("coach-title").textContent = "Reviewing your games";
    byId("coach-dialog").showModal();
    try {
      const { games, unread } = await this.#reviewAll(signal);
      const marked = ({ currentReview: { report } }, number) => {
        const moves = report.moves.filter(({ judgement }) => judgement);
        return { ...report, number, moves: moves.map((move) => ({ mate: null, ...move })) };
      };
      this.#show(await ask("practice", { games: games.map(marked) }, signal), games, unread);
    } catch (error) {
      if (!signal.aborted) byId("coach-dialog").close();
      report(error);
    }
  }

  // Each review is stored as it comes, so starting again continues.
  async #reviewAll(signal) {
    const ids = this.#library.together(this.#desk.game).map(({ id }) => id);
    if (ids.length > MOST_GAMES)
      throw new Error(`The page reviews up to ${MOST_GAMES} games at once. For more, use oneply review.`);
    const games = [];
    for (const [place, id] of ids.entries()) {
      byId("coach-status").textContent = `Game ${place + 1} of ${ids.length}. If you stop, you can go on later.`;
      const game = await this.#reviewed(id, signal);
      if (game) games.push(game);
    }
    return { games, unread: ids.length - games.length };
  }

  async #reviewed(id, signal) {
    const { store } = this.#desk;
    const record = store.get(id);
    const { tree } = await treeOf(record);
    if (!tree?.nodes.length) return null;
    const [game, choices] = [Game.fromRecord({ ...record, tree }), this.#choices()];
    if (JSON.stringify(game.currentReview?.choices) === JSON.stringify(choices)) return game;
    const answer = await ask("review", { tree, ...choices }, signal);
    if (JSON.stringify(store.get(id)) !== JSON.stringify(record)) return this.#reviewed(id, signal); // By another tab.
    game.acceptReview(answer, choices);
    this.#desk.replace("Review all", game);
    return game;
  }

  // There are two players if all the games are between them.
  #show(players, games, unread) {
    const [{ games: count, enough_games }] = players;
    const row = (name, { title, mistakes, loss, peer_probability, examples }) => {
      const cost = `${mistakes} ${mistakes === 1 ? "time" : "times"} · ${((100 * loss) / count).toFixed(1)} points a game`;
      const detail = html("small", {}, `${cost} · people play these ${percent(peer_probability)} of the time`);
      const heading = html("b", {}, players.length > 1 ? `${name}: ${title}` : title);
      const practise = html("button", { click: () => this.#practise(examples, games) }, "Practise");
      return html("li", {}, html("div", {}, heading, detail), practise);
    };
    const rows = players.flatMap(({ name, kinds }) => kinds.slice(0, KINDS_SHOWN).map((kind) => row(name, kind)));
    const notes = [
      rows.length ? "First come the mistakes that slightly stronger players avoid." : "There is no mistake.",
      !enough_games && `There are too few games to tell (${count}), so this order may be chance.`,
      unread && `${unread} could not be read, or had no moves.`,
    ];
    byId("coach-title").textContent = `What ${players.map(({ name }) => name).join(" and ")} should practise`;
    byId("coach-status").textContent = notes.filter(Boolean).join(" ");
    byId("coach-kinds").replaceChildren(...rows);
  }

  #practise(examples, games) {
    const mistakes = examples.map(({ game, move }) => {
      const { tags, currentReview } = games[game];
      return { ...currentReview.report.moves.find((each) => each.move === move), tags };
    });
    byId("coach-dialog").close();
    this.#retry.start(mistakes, this.#choices().player);
  }
}
