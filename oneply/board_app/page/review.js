// A game's review: the graph of White's chances, each side's mistakes, and the better moves.

import { byId, capitalised, html, onSubmit, percent, playerOptions } from "./dom.js";
import { opposite, SIDES, turnOf } from "./fen.js";
import { Game } from "./game.js";
import { drawGraph } from "./graph.js";
import { GLYPHS, MARKS } from "./notation.js";
import { ask, report } from "./server.js";

export class Review {
  #desk;
  #board;
  #form = byId("review-settings");
  #running = null;
  #drawn = null;

  constructor(desk, board, setup) {
    [this.#desk, this.#board] = [desk, board];
    this.#form.elements.player.append(...playerOptions(setup.players));
    onSubmit(this.#form, () => this.start());
    byId("cancel-review").addEventListener("click", () => this.#running?.requests.abort());
    desk.watch(() => desk.mode !== "play" && this.#running?.game !== desk.game && this.#running?.requests.abort());
  }

  mayMove() {
    return true;
  }

  async start() {
    const { game } = this.#desk;
    if (!game.root.children.length) return;
    this.#running?.requests.abort();
    const running = (this.#running = { game, version: game.version, requests: new AbortController() });
    this.#showState();
    try {
      const question = { tree: game.tree, player: Number(this.#form.elements.player.value) };
      const { tree, ...review } = await ask("review", question, running.requests.signal);
      if (game.version !== running.version) throw new Error("The game changed during its review. Review it again.");
      this.#desk.replaceStudy(Game.fromJSON({ ...game.toJSON(), tree, review }));
    } catch (error) {
      report(error);
    }
    if (this.#running === running) this.#running = null;
    if (this.#desk.mode === "review") this.#showState();
  }

  // A review holds only while the main line is the one that was reviewed.
  #review() {
    const { review, mainLine } = this.#desk.game;
    const same =
      review?.report.moves.length === mainLine.length &&
      mainLine.every(({ uci }, ply) => review.report.moves[ply].uci === uci);
    return same ? review : null;
  }

  #showState() {
    const review = this.#review();
    const judges =
      review &&
      `Judged by ${review.player}, ${review.secondOpinion ? `with ${review.secondOpinion} where in doubt` : "alone"}.`;
    byId("review-status").textContent = this.#running ? `Judging ${this.#running.game.mainLine.length} moves…` : judges;
    byId("review").ariaBusy = Boolean(this.#running);
    byId("cancel-review").hidden = !this.#running;
    this.#form.querySelector(".primary").disabled = Boolean(this.#running) || !this.#desk.game.root.children.length;
    byId("review-empty").hidden = Boolean(review || this.#running);
    byId("report").hidden = !review;
  }

  async show(pendingPosition) {
    this.#showState();
    const review = this.#review();
    const { current, mainLine } = this.#desk.game;
    const move = review?.report.moves[mainLine.indexOf(current)];
    this.#board.showChances(move?.win_probability);
    if (review) {
      if (this.#drawn !== review)
        byId("sides").replaceChildren(...["w", "b"].map((side) => this.#side(side, review.report, mainLine)));
      this.#drawn = review;
      drawGraph(byId("graph"), review.report.moves, mainLine.indexOf(current), (ply) => this.#desk.go(mainLine[ply]));
      this.#showVerdict(move, current);
    }
    await pendingPosition;
  }

  #showVerdict(move, node) {
    const verdict = byId("verdict");
    if (!move)
      return verdict.replaceChildren(
        node.parent ? "This variation was not reviewed." : "Choose a move to see how it went.",
      );
    const chances = ` White's chances are ${percent(move.win_probability)}.`;
    if (!move.judgement) return verdict.replaceChildren(html("b", {}, move.move), chances);
    const better = node.parent.children.find(({ san }) => san === move.better);
    const named = html(
      "b",
      { class: move.judgement },
      `${move.move}${GLYPHS[MARKS[move.judgement]]} ${capitalised(move.judgement)}.`,
    );
    verdict.replaceChildren(named, ` ${move.better} was better.`, chances);
    if (better) this.#board.drawArrows([{ uci: better.uci, kind: "better", weight: 0.8 }]);
  }

  #side(side, { moves, ...sides }, mainLine) {
    const { name, accuracy, inaccuracies, mistakes, blunders } = sides[SIDES[side].toLowerCase()];
    const count = (number, one, many) =>
      html("span", { class: number ? one : "" }, `${number} ${number === 1 ? one : many}`);
    const marked = moves.flatMap(({ move, judgement, loss, better }, ply) => {
      if (!judgement || turnOf(mainLine[ply].fen) !== opposite(side)) return [];
      const parts = [
        html("b", { class: judgement }, move + GLYPHS[MARKS[judgement]]),
        html("span", {}, `${better} was better`),
        `−${percent(loss)}`,
      ];
      return [html("button", { click: () => this.#desk.go(mainLine[ply]) }, ...parts)];
    });
    return html(
      "section",
      { class: `side ${SIDES[side].toLowerCase()}`, "aria-label": SIDES[side] },
      html("h3", {}, name === "?" ? SIDES[side] : name),
      html("p", { class: "accuracy" }, html("b", {}, accuracy === null ? "–" : percent(accuracy)), " accuracy"),
      html(
        "p",
        { class: "counts" },
        count(inaccuracies, "inaccuracy", "inaccuracies"),
        count(mistakes, "mistake", "mistakes"),
        count(blunders, "blunder", "blunders"),
      ),
      ...marked,
    );
  }
}
