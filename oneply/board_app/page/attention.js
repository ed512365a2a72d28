// The overlay that shows where a move's attention goes.

import { byId, percent } from "./dom.js";
import { SQUARES } from "./fen.js";
import { ask, report } from "./server.js";

const ALL_HEADS = "all";

export class Attention {
  move = null; // In UCI notation, while the overlay is on.
  #board;
  #changed;
  #form = byId("attention");
  #layers = [];
  #question = null;
  #requests = new AbortController();

  // `changed` is called when another move is chosen.
  constructor(board, changed) {
    [this.#board, this.#changed] = [board, changed];
    const { move, layer, head } = this.#form.elements;
    move.addEventListener("change", () => this.choose(move.value));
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
    this.choose(moves[0].uci);
  }

  choose(move) {
    if (!this.#question || move === this.move) return;
    this.#form.elements.move.value = this.move = move;
    this.#form.ariaBusy = true;
    this.#changed();
    this.#requests.abort();
    this.#requests = new AbortController();
    const { question, signal } = this.#question;
    const answer = ask("attention", { ...question, move }, AbortSignal.any([signal, this.#requests.signal]));
    answer.then((layers) => this.#receive(layers)).catch(report);
  }

  #receive(layers) {
    const { layer, head } = this.#form.elements;
    const numbered = (list) => list.map((_, index) => new Option(index, index));
    if (layer.length !== layers.length) {
      layer.replaceChildren(...numbered(layers));
      layer.value = layers.length - 1;
    }
    if (head.length !== layers[0].heads.length + 1)
      head.replaceChildren(new Option("Mean", ALL_HEADS), ...numbered(layers[0].heads));
    this.#layers = layers;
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
    this.#form.querySelector("p").textContent = note + top + rest;
  }
}

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
