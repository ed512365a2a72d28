// Reviewing all the games that were loaded together, and practising each kind of mistake in them.

import { byId, html, percent } from "./dom.js";
import { Game } from "./game.js";
import { treeOf } from "./library.js";
import { report } from "./notice.js";
import { ask } from "./server.js";

const KINDS_SHOWN = 8;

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
    this.#desk.replace(game);
    return game;
  }

  #show({ name, games: count, enough_games, kinds }, games, unread) {
    const notes = [
      kinds.length ? "First come the mistakes that slightly stronger players avoid." : "There is no mistake.",
      !enough_games && `${count} games are too few to tell, so this order may be chance.`,
      unread && `${unread} could not be read, or had no moves.`,
    ];
    const row = ({ title, mistakes, loss, human_probability, examples }) => {
      const cost = `${mistakes} ${mistakes === 1 ? "time" : "times"} · ${((100 * loss) / count).toFixed(1)} points a game`;
      const detail = html("small", {}, `${cost} · people play these ${percent(human_probability)} of the time`);
      const practise = html("button", { click: () => this.#practise(examples, games) }, "Practise");
      return html("li", {}, html("div", {}, html("b", {}, title), detail), practise);
    };
    byId("coach-title").textContent = `What ${name} should practise`;
    byId("coach-status").textContent = notes.filter(Boolean).join(" ");
    byId("coach-kinds").replaceChildren(...kinds.slice(0, KINDS_SHOWN).map(row));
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
