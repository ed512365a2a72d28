// Reviewing a game: asking for the review, and what it says of the move on the board.

import { Coach } from "./coach.js";
import { byId, capitalised, html, onSubmit, playerOptions, revealBoard } from "./dom.js";
import { SIDES, turnOf } from "./fen.js";
import { drawGraph } from "./graph.js";
import { GLYPHS, MARKS } from "./notation.js";
import { disable, report } from "./notice.js";
import { Retry } from "./retry.js";
import { ask } from "./server.js";
import { sideSummary } from "./side_summary.js";
import { endingText, forWhite, outlookText } from "./words.js";

export class Review {
  #desk;
  #board;
  #retry;
  #form = byId("review-settings");
  #running = null;
  #drawn = null;

  constructor(desk, board, library, setup) {
    [this.#desk, this.#board, this.#retry] = [desk, board, new Retry(desk)];
    const { judge, person, elo } = this.#form.elements;
    judge.append(...playerOptions(setup.players.filter(({ isPersonal }) => !isPersonal)));
    person.append(...playerOptions(setup.players.filter(({ isPersonal }) => isPersonal)));
    person.closest("label").hidden = person.length < 2;
    [elo.min, elo.max] = setup.ratings;
    new Coach(desk, library, () => this.#choices, this.#retry);
    onSubmit(this.#form, () => this.start());
    byId("cancel-review").addEventListener("click", () => this.#running?.requests.abort());
    byId("next-mistake").addEventListener("click", () => desk.go(this.#nextMistake()));
    desk.watch(() => desk.mode !== "play" && this.#running?.game !== desk.game && this.#running?.requests.abort());
    desk.paint(() => {
      byId("next-mistake").hidden = desk.mode !== "review" || Boolean(desk.scratch);
      if (byId("next-mistake").hidden) return;
      const reason = this.#review() ? "The review found no mistake." : "Review the game first.";
      disable(byId("next-mistake"), !this.#nextMistake() && reason);
    });
  }

  movesToOffer({ legal }) {
    return [this.#retry.isJudging ? [] : legal, turnOf(this.#desk.game.current.fen)];
  }

  startIfNeeded() {
    if (this.#desk.mode === "review" && !this.#review()) this.start();
  }

  async start() {
    const { game } = this.#desk;
    if (!game.root.children.length) return;
    this.#running?.requests.abort();
    const running = (this.#running = { game, requests: new AbortController() });
    this.#showState();
    try {
      const choices = this.#choices;
      let answer, version;
      // The answer replaces the game's tree, so it must have every change that was made meanwhile.
      while (version !== game.version) {
        version = game.version;
        answer = await ask("review", { tree: game.tree, ...choices }, running.requests.signal);
      }
      this.#running = null;
      if (this.#desk.holds(game)) this.#desk.edit("Review", () => game.acceptReview(answer, choices), game);
    } catch (error) {
      report(error);
    }
    if (this.#running === running) this.#running = null;
    if (this.#desk.mode === "review") this.#showState();
  }

  get #choices() {
    const { judge, person, elo } = this.#form.elements;
    return { player: judge.value, person: person.value || null, elo: elo.value ? Number(elo.value) : null };
  }

  #review() {
    return this.#desk.game.currentReview;
  }

  // After the last one, the first.
  #nextMistake() {
    const { mainLine, path } = this.#desk.game;
    const leaves = path.findIndex((place) => place > 0);
    const marked = mainLine.filter((_, ply) => this.#review()?.report.moves[ply].judgement);
    return marked.find((node) => mainLine.indexOf(node) >= (leaves < 0 ? path.length : leaves + 1)) ?? marked[0];
  }

  #showState() {
    const review = this.#review();
    const isRetrying = Boolean(this.#desk.scratch);
    const judges = review && `Judged by ${review.secondOpinion ?? review.player}.`;
    const isEmpty = !this.#desk.game.root.children.length && "Load a game, or play some moves first.";
    byId("review-status").textContent = this.#running ? `Judging ${this.#running.game.mainLine.length} moves…` : judges;
    byId("review").ariaBusy = Boolean(this.#running);
    byId("cancel-review").hidden = !this.#running;
    disable(this.#form.querySelector(".primary"), this.#running ? "The review is running." : isEmpty);
    byId("review-empty").hidden = Boolean(review || this.#running) || isRetrying;
    byId("report").hidden = !review;
    byId("retry").hidden = !isRetrying;
    this.#form.hidden = isRetrying;
  }

  async show(pendingPosition, signal) {
    this.#showState();
    const review = this.#review();
    const { game } = this.#desk;
    const { current, mainLine } = game;
    const move = review?.report.moves[mainLine.indexOf(current)];
    this.#board.showChances(move?.win_probability);
    if (review) {
      if (this.#drawn !== review) this.#showSides(game, review);
      this.#drawn = review;
      drawGraph(byId("graph"), review.report.moves, mainLine.indexOf(current), (ply) => this.#desk.go(mainLine[ply]));
      if (move) this.#showVerdict(move, current);
      else
        byId("verdict").replaceChildren(
          current.parent ? "Looking at this variation…" : "Choose a move to see how it went.",
        );
    }
    const position = await pendingPosition;
    if (review && !move && current.parent) await this.#showVariation(game, position, signal);
  }

  #showSides(game, review) {
    const actions = {
      show: (node) => {
        this.#desk.go(node);
        revealBoard();
      },
      retry: (mistakes) => this.#retry.start(mistakes, this.#choices.player),
    };
    byId("sides").replaceChildren(
      ...["w", "b"].map((side) => sideSummary(side, review.report, game.mainLine, actions)),
    );
  }

  #showVerdict(move, node) {
    const outlook = node.san.endsWith("#") ? "" : ` ${outlookText(move.win_probability, move.mate)}.`;
    if (!move.judgement) return byId("verdict").replaceChildren(html("b", {}, move.move), outlook);
    const title = `${move.move}${GLYPHS[MARKS[move.judgement]]} ${capitalised(move.judgement)}.`;
    const better = node.parent.children.find(({ san }) => san === move.better);
    const line = html("button", { class: "line", click: () => this.#desk.go(better) }, move.better_line.join(" "));
    const advice = html(
      "span",
      { class: "advice" },
      "Better was ",
      line,
      `: ${outlookText(move.better_win_probability)}.`,
    );
    const coaching = html("span", { class: "coaching" }, move.advice ?? "");
    byId("verdict").replaceChildren(html("b", { class: move.judgement }, title), outlook, advice, coaching);
    if (better) this.#board.drawArrows([{ uci: better.uci, kind: "better", weight: 0.8 }]);
  }

  async #showVariation({ line, current }, { legal, ending }, signal) {
    if (!legal.length) return byId("verdict").replaceChildren(`${endingText(ending)}.`);
    const player = this.#form.elements.judge.value;
    const [{ uci, wins, mate }] = (await ask("values", { ...line, player }, signal)).moves;
    const [white, whiteMates] = forWhite(SIDES[turnOf(current.fen)], wins, mate);
    const { san } = legal.find((each) => each.uci === uci);
    const outlook = white === undefined ? "" : ` ${outlookText(white, whiteMates)}.`;
    byId("verdict").replaceChildren(html("b", {}, "A variation."), `${outlook} ${player} would play ${san}.`);
    this.#board.showChances(white);
    this.#board.drawArrows([{ uci, kind: "first", weight: 0.8 }]);
  }
}
