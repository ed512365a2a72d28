// Making a move by dragging, by clicking or with the keyboard.

import { ends } from "./board.js";
import { byId, capitalised, html } from "./dom.js";
import { KINDS, pieceImage, pieceName } from "./fen.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class MoveInput {
  side = "w"; // Whose pieces move.
  #board;
  #play;
  #legal = [];
  #selected = null;
  #drag = null;

  constructor(board, play) {
    this.#board = board;
    this.#play = (uci) => {
      this.#cancel();
      play(uci);
    };
    const squares = byId("squares");
    squares.addEventListener("pointerdown", (event) => this.#press(event));
    squares.addEventListener("pointermove", (event) => this.#follow(event));
    squares.addEventListener("pointerup", (event) => this.#release(event));
    squares.addEventListener("pointercancel", () => this.#endDrag());
    squares.addEventListener("mousedown", (event) => event.preventDefault()); // Focus here would take the arrow keys.
    squares.addEventListener("keydown", (event) => this.#type(event));
    // Not on a click, since the tap that opens the choice ends in one.
    byId("promotion").addEventListener("pointerdown", ({ target }) => target.id === "promotion" && this.#cancel());
    byId("promotion").addEventListener("keydown", (event) => event.key === "Escape" && this.#cancel());
  }

  // A piece that is held stays so while it has a move, since the opponent's reply may come at any moment.
  allow(legal, side) {
    [this.#legal, this.side] = [legal, side];
    byId("promotion").hidden = true;
    this.#select(this.#selected);
    if (!this.#selected) this.#cancel();
    this.#board.mark(
      "movable",
      legal.map(({ uci }) => ends(uci)[0]),
    );
  }

  // Until the moves of a new position are known.
  suspend() {
    this.#legal = [];
    if (!byId("promotion").hidden) this.#cancel();
    for (const kind of ["movable", "target"]) this.#board.mark(kind, []);
  }

  get isOpen() {
    return this.#legal.length > 0;
  }

  #cancel() {
    if (byId("promotion").matches(":has(:focus-visible)")) byId("squares").querySelector("[tabindex='0']").focus();
    byId("promotion").hidden = true;
    this.#endDrag();
    this.#select(null);
  }

  #select(name) {
    const moves = this.#legal.filter(({ uci }) => ends(uci)[0] === name);
    this.#selected = moves.length ? name : null;
    this.#board.mark("selected", [this.#selected]);
    this.#board.mark(
      "target",
      moves.map(({ uci }) => ends(uci)[1]),
    );
  }

  // Plays the selected piece to `name` if that is legal. A king may castle by going onto its rook.
  #moveTo(name, dropped = false) {
    const rook = ({ uci, san }) => san.startsWith("O-O") && (uci[2] === "g" ? "h" : "a") + uci[3];
    const moves = this.#legal.filter(
      (move) => ends(move.uci)[0] === this.#selected && [ends(move.uci)[1], rook(move)].includes(name),
    );
    if (moves.length > 1) this.#askPromotion(this.#selected + name);
    else if (moves.length) {
      this.#board.dropped = dropped;
      this.#play(moves[0].uci);
    }
    return moves.length > 0;
  }

  #askPromotion(squares) {
    const choices = [..."qrbn"].map((kind) => {
      const picture = html("img", { src: pieceImage(pieceName(this.side, kind)), alt: capitalised(KINDS[kind]) });
      return html("button", { click: () => this.#play(squares + kind) }, picture);
    });
    byId("promotion").replaceChildren(...choices);
    byId("promotion").hidden = false;
    choices[0].focus();
  }

  #press(event) {
    if (event.button !== 0 || !event.isPrimary) return this.#cancel();
    document.activeElement.blur();
    const name = this.#board.squareUnder(event);
    const wasSelected = name === this.#selected;
    if (this.#moveTo(name)) return;
    this.#select(name);
    if (!this.#selected) return;
    this.#drag = { piece: this.#board.squares.get(name).firstChild, wasSelected };
    byId("squares").setPointerCapture(event.pointerId);
  }

  #follow({ clientX, clientY }) {
    if (!this.#drag) return;
    const { left, top, width } = this.#drag.piece.parentNode.getBoundingClientRect();
    this.#drag.piece.classList.add("dragged");
    this.#drag.piece.style.translate = `${clientX - left - width / 2}px ${clientY - top - width / 2}px`;
  }

  #release(event) {
    if (!this.#drag) return;
    const [name, { wasSelected }] = [this.#board.squareUnder(event), this.#drag];
    this.#endDrag();
    if (name === this.#selected ? wasSelected : !this.#moveTo(name, true)) this.#select(null);
  }

  #endDrag() {
    this.#drag?.piece.classList.remove("dragged");
    this.#drag?.piece.style.removeProperty("translate");
    this.#drag = null;
  }

  #type(event) {
    const name = event.target.dataset.square;
    if (event.key in DIRECTIONS) {
      const next = this.#board.squares.get(this.#board.beside(name, ...DIRECTIONS[event.key]) ?? name);
      event.target.tabIndex = -1;
      next.tabIndex = 0;
      next.focus();
    } else if (event.key === "Enter" || event.key === " ") {
      if (!this.#moveTo(name)) this.#select(name === this.#selected ? null : name);
    } else if (event.key === "Escape") this.#cancel();
    else return;
    event.preventDefault();
  }
}
