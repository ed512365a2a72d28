// Analysis: what one or two players make of every legal move, who would play it, and which tactics it fits.

import { Attention } from "./attention.js";
import { byId, onSubmit, playerOptions } from "./dom.js";
import { SIDES, turnOf } from "./fen.js";
import { binsCell, MoveTable, shareCell, tacticsCell, valueCell } from "./move_table.js";
import { disable } from "./notice.js";
import { ask, pause } from "./server.js";
import { endingText, forWhite, outlookText } from "./words.js";

const ARROW_WEIGHTS = [1, 0.5, 0.2];
const ARROW_MARGIN = 0.1; // A move this far below the best gets no arrow.
const COMPARISON_DELAY = 120; // Milliseconds. The second player may be slow, so it waits while the user steps on.

export class Analysis {
  #desk;
  #board;
  #setup;
  #attention;
  #table;
  #fields = byId("analysis-settings").elements;
  #arrows = [];

  constructor(desk, board, setup) {
    [this.#desk, this.#board, this.#setup] = [desk, board, setup];
    this.#attention = new Attention(board, () => this.#drawArrows());
    this.#table = new MoveTable({ play: (uci) => desk.play(uci), point: (uci) => this.#point(uci) });
    this.#fields.player.append(...playerOptions(setup.players));
    this.#fields.compare.append(...playerOptions(setup.players));
    this.#fields.search.append(...setup.searches.map((size) => new Option(`${size} positions`, size)));
    byId("analysis-settings").addEventListener("change", () => desk.refresh());
    onSubmit(byId("analysis-settings"), () => desk.refresh());
  }

  movesToOffer({ legal, fen }) {
    return [legal, turnOf(fen)];
  }

  async show(pendingPosition, signal) {
    try {
      await this.#analyse(pendingPosition, signal);
    } catch (error) {
      if (!signal.aborted && byId("moves").ariaBusy === "true") this.#showNoMoves("No analysis");
      throw error;
    }
  }

  async #analyse(pendingPosition, signal) {
    const { line, current } = this.#desk.game;
    const named = ({ value }) => this.#setup.players.find(({ name }) => name === value);
    const [first, second] = [this.#fields.player, this.#fields.compare].map(named);
    const side = SIDES[turnOf(current.fen)];
    disable(this.#fields.search, !first.canSearch && "Only a model that gives values can search.");
    disable(this.#fields.attention, !first.hasAttention && `${first.name} has no attention to show.`);
    const search = first.canSearch ? Number(this.#fields.search.value) : 0;
    this.#arrows = [];
    this.#table.busy = true;
    this.#attention.reset(first.hasAttention && this.#fields.attention.checked);
    if (search) byId("analysis-status").textContent = "Searching…";

    const opinion = ({ name }, size) => ask("values", { ...line, player: name, search: size }, signal);
    const pendingValues = opinion(first, search); // Asked at once, which saves a round trip.
    pendingValues.catch(() => {}); // It fails if the game is over, and is then not needed.

    const { legal, ending } = await pendingPosition;
    if (!legal.length) return this.#showNoMoves(endingText(ending), { "1-0": 1, "0-1": 0 }[ending.result] ?? 0.5);
    const shown = pendingValues.then((values) => {
      this.#table.reset(legal, this.#columns(first, second, search, values.moves[0]));
      this.#showValues("first", values);
      this.#showSummary(side, values.moves[0], ending);
      this.#table.busy = false;
      return values.moves;
    });
    const tactics = shown.then(() => ask("tactics", line, signal)); // Not sooner, or it would slow the values down.
    const compared = second && pause(COMPARISON_DELAY, signal).then(() => opinion(second, 0));
    const question = { ...line, player: first.name };
    // The other columns can be filled once the first has laid out the table.
    const fill = (pending, act) => Promise.all([pending, shown]).then(([answer]) => signal.aborted || act(answer));
    await Promise.all([
      fill(ask("people", line, signal), (people) => this.#showPeople(people)),
      fill(tactics, (fitting) => this.#showTactics(fitting)),
      second && fill(compared, (values) => this.#showValues("second", values)),
      fill(shown, (moves) => this.#attention.show(question, moves, legal, signal)),
    ]);
  }

  #columns(first, second, search, best) {
    const hint = ({ name }) => `${name}: the mover's win probability, or how often a human-like player would play it`;
    const alone = best.wins === undefined ? (best.played === undefined ? "Choice" : "Plays") : "Wins";
    const people = (rating) => `How often a person rated ${rating} on Lichess would play it`;
    const titles =
      first === second ? (search ? ["With search", "Without"] : [first.name, "The same"]) : [first.name, second?.name];
    return [
      { key: "first", title: second ? titles[0] : alone, hint: hint(first), sortable: true },
      second && { key: "second", title: titles[1], hint: hint(second), sortable: true },
      best.bins && {
        key: "spread",
        title: "Distribution",
        hint: "Over the value bins, from a loss to a win. The shaded ends are mates",
      },
      ...this.#setup.shownRatings.map((rating) => ({
        key: `people-${rating}`,
        title: rating,
        hint: people(rating),
        sortable: true,
      })),
      { key: "tactics", title: "Tactics", hint: "The logic rules that the move fits" },
    ].filter(Boolean);
  }

  #showValues(kind, { moves, mateShare }) {
    this.#table.fill(
      kind,
      moves.map((move, place) => [move.uci, valueCell(move, place), -place]),
    );
    if (kind === "first" && moves[0].bins)
      this.#table.fill(
        "spread",
        moves.map(({ uci, bins }) => [uci, binsCell(bins, mateShare)]),
      );
    const isClose = ({ wins, played }) => moves[0].wins - wins < ARROW_MARGIN || played > ARROW_MARGIN;
    const best = moves
      .slice(0, kind === "first" ? ARROW_WEIGHTS.length : 1)
      .filter((move, place) => !place || isClose(move));
    const arrows = best.map(({ uci }, place) => ({ uci, kind, weight: kind === "first" ? ARROW_WEIGHTS[place] : 0.4 }));
    this.#arrows.unshift(...arrows);
    this.#drawArrows();
  }

  #showSummary(side, { wins, mate }, ending) {
    const [white, whiteMates] = forWhite(side, wins, mate);
    const parts = [
      `${side} to move`,
      ending && `drawn by ${ending.reason}`,
      white !== undefined && outlookText(white, whiteMates),
    ];
    byId("analysis-status").textContent = parts.filter(Boolean).join(" · ");
    this.#board.showChances(white);
  }

  #showNoMoves(status, whiteChances) {
    this.#table.reset([], []);
    this.#table.busy = false;
    this.#attention.reset(false);
    this.#board.showChances(whiteChances);
    byId("analysis-status").textContent = status;
  }

  #showPeople(people) {
    this.#setup.shownRatings.forEach((rating, place) => {
      const entries = Object.entries(people).map(([uci, shares]) => [uci, shareCell(shares[place]), shares[place]]);
      this.#table.fill(`people-${rating}`, entries);
    });
  }

  #showTactics(tactics) {
    this.#table.fill(
      "tactics",
      Object.entries(tactics).map(([uci, fitting]) => [uci, tacticsCell(fitting)]),
    );
    byId("moves").tHead.querySelector(".tactics").classList.add("arrived");
  }

  #point(uci) {
    if (byId("moves").ariaBusy === "true") return;
    if (uci) this.#attention.point(uci);
    this.#drawArrows(uci);
  }

  // The overlay of attention is about one move, so the other arrows make way for it.
  #drawArrows(pointed) {
    const chosen = this.#attention.move ?? pointed;
    const own = chosen ? [{ uci: chosen, kind: "pointed", weight: 0.6 }] : [];
    this.#board.drawArrows(this.#attention.move ? own : [...own, ...this.#arrows]);
  }
}
