// The overlay that shows where a move's attention goes.

import { byId, percent } from "./dom.js";
import { SQUARES } from "./fen.js";
import { report } from "./notice.js";
import { ask } from "./server.js";

const ALL_HEADS = "all";

export class Attention {
  move = null; // In UCI notation, while the overlay is on.
  #board;
  #changed;
  #form = byId("attention");
  #layers = [];
  #question = null;
  #held = null;
  #unseen = [];
  #requests = new AbortController();

  // `changed` is called when another move is chosen.
  constructor(board, changed) {
    [this.#board, this.#changed] = [board, changed];
    const { move, layer, head } = this.#form.elements;
    move.addEventListener("change", () => {
      this.#form.elements.hold.checked = true;
      this.choose(move.value);
    });
    for (const field of [layer, head]) field.addEventListener("change", () => this.#draw());
  }

  reset(isOn) {
    this.#form.hidden = !isOn;
    this.move = this.#question = null;
    this.#layers = [];
  }

  // `moves` are the player's, best first. `legal` has their names.
  show(question, moves, legal, signal) {
    if (this.#form.hidden) return;
    this.#question = { question, signal };
    const names = new Map(legal.map(({ uci, san }) => [uci, san]));
    this.#form.elements.move.replaceChildren(...moves.map(({ uci }) => new Option(names.get(uci), uci)));
    this.choose(this.#form.elements.hold.checked && names.has(this.#held) ? this.#held : moves[0].uci);
  }

  // From the table, which the pointer also crosses on its way to these controls.
  point(move) {
    if (!this.#form.elements.hold.checked) this.choose(move);
  }

  choose(move) {
    if (!this.#question || move === this.move) return;
    this.#form.elements.move.value = this.move = this.#held = move;
    this.#form.ariaBusy = true;
    this.#changed();
    this.#requests.abort();
    this.#requests = new AbortController();
    const { question, signal } = this.#question;
    const answer = ask("attention", { ...question, move }, AbortSignal.any([signal, this.#requests.signal]));
    answer.then((seen) => this.#receive(seen)).catch(report);
  }

  #receive({ layers, unseen }) {
    const { layer, head } = this.#form.elements;
    const numbered = (list) => list.map((_, index) => new Option(index, index));
    if (layer.length !== layers.length) {
      layer.replaceChildren(...numbered(layers));
      layer.value = layers.length - 1;
    }
    if (head.length !== layers[0].heads.length + 1)
      head.replaceChildren(new Option("Mean", ALL_HEADS), ...numbered(layers[0].heads));
    [this.#layers, this.#unseen] = [layers, unseen];
    this.#form.ariaBusy = false;
    this.#draw();
  }

  #draw() {
    const { layer, head } = this.#form.elements;
    if (!this.#layers.length) return;
    const { origin, heads } = this.#layers[layer.value];
    const chosen = head.value === ALL_HEADS ? heads : [heads[head.value]];
    const weights = SQUARES.map((_, place) => sum(chosen.map((each) => each[place])) / chosen.length);
    const most = Math.max(...weights);
    this.#board.shade(new Map(SQUARES.map((name, place) => [name, most && weights[place] / most])));
    const note = origin ? `This layer sees no moves, so ${origin} stands in. ` : "";
    const top = `${SQUARES[weights.indexOf(most)]} gets the most, ${percent(most)}.`;
    const elsewhere = 1 - sum(weights);
    const rest = elsewhere < 0.005 ? "" : ` Tokens that are not squares get ${percent(elsewhere)}.`;
    const unseen = this.#unseen.length ? " This model has no token for the hatched squares, which are empty." : "";
    this.#board.mark("unseen", this.#unseen);
    byId("attention-most").textContent = percent(most);
    byId("attention-note").textContent =
      `Purple shows where the network looks as it scores this move. ${note}${top}${rest}${unseen}`;
  }
}

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
