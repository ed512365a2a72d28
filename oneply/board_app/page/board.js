// Drawing the board: squares, pieces, highlights, arrows and the gauge beside it.

import { byId, html, percent, svg } from "./dom.js";
import { pieceImage, pieceName, piecesOf, SQUARES, turnOf } from "./fen.js";

export class Board {
  squares = new Map();
  flipped = null;
  dropped = false; // Whether the next move was dragged, and so needs no animation.
  #pieces = new Map();
  #node = null;

  constructor() {
    SQUARES.forEach((name, place) => {
      const shade = (place + (place >> 3)) % 2 ? "dark" : "light";
      const attributes = { class: `square ${shade}`, role: "button", tabindex: name === "e2" ? 0 : -1 };
      const labels = { "aria-label": name, "data-square": name, "data-file": name[0], "data-rank": name[1] };
      this.squares.set(name, html("div", { ...attributes, ...labels }));
    });
  }

  show(node, flipped) {
    if (flipped !== this.flipped) {
      this.flipped = flipped;
      byId("stage").classList.toggle("flipped", flipped);
      byId("squares").replaceChildren(...(flipped ? [...this.squares.values()].reverse() : this.squares.values()));
    }
    this.#place(piecesOf(node.fen));
    this.mark("last", node.uci ? ends(node.uci) : []);
    for (const kind of ["check", "unseen"]) this.mark(kind, []);
    this.drawArrows([]);
    this.shade(new Map());
    if (node.uci && node.parent === this.#node && !this.dropped) this.#slide(...ends(node.uci));
    this.#node = node;
    this.dropped = false;
  }

  #place(pieces) {
    for (const [name, square] of this.squares) {
      const piece = pieces.get(name);
      if (piece === this.#pieces.get(name)) continue;
      square.replaceChildren(...(piece ? [html("img", { src: pieceImage(piece), alt: "", draggable: false })] : []));
      square.setAttribute("aria-label", piece ? `${name}, ${piece}` : name);
    }
    this.#pieces = pieces;
  }

  #slide(from, to) {
    if (matchMedia("(prefers-reduced-motion)").matches) return;
    const [[x1, y1], [x2, y2]] = [this.#centre(from), this.#centre(to)];
    const frames = { translate: [`${100 * (x1 - x2)}% ${100 * (y1 - y2)}%`, "0 0"], zIndex: [3, 3] };
    this.squares.get(to).firstChild?.animate(frames, { duration: 150, easing: "ease-out" });
  }

  markCheck(fen) {
    const king = pieceName(turnOf(fen), "k");
    this.mark(
      "check",
      SQUARES.filter((name) => this.#pieces.get(name) === king),
    );
  }

  mark(kind, names) {
    for (const [name, square] of this.squares) square.classList.toggle(kind, names.includes(name));
  }

  // `strengths` gives squares a number from 0 to 1.
  shade(strengths) {
    for (const [name, square] of this.squares) square.style.setProperty("--heat", strengths.get(name) ?? 0);
  }

  // Each has a move, a `kind` that gives its colour, and a `weight` from 0 to 1.
  drawArrows(arrows) {
    byId("arrows").replaceChildren(...arrows.toReversed().map((arrow) => this.#arrow(arrow)));
  }

  // Those of the game's annotations. One whose `uci` is a single square is a ring.
  drawShapes(shapes) {
    const drawn = shapes.map(({ uci, colour }) => {
      const [cx, cy] = this.#centre(uci.slice(0, 2));
      const kind = `drawn-${colour}`;
      return uci.length > 2 ? this.#arrow({ uci, kind, weight: 0.8 }) : svg("circle", { class: kind, cx, cy, r: 0.45 });
    });
    byId("shapes").replaceChildren(...drawn);
  }

  #arrow({ uci, kind, weight }) {
    const [[x1, y1], [x2, y2]] = ends(uci).map((name) => this.#centre(name));
    const length = Math.hypot(x2 - x1, y2 - y1) - 0.08;
    const half = 0.04 + 0.055 * weight;
    const [neck, barb] = [length - 0.16 - 2.4 * half, 0.06 + 2 * half];
    return svg("path", {
      class: `arrow ${kind}`,
      d: `M0.18 ${-half}H${neck}V${-barb}L${length} 0L${neck} ${barb}V${half}H0.18z`,
      transform: `translate(${x1} ${y1}) rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI})`,
      opacity: 0.35 + 0.5 * weight,
    });
  }

  #centre(name) {
    const place = this.flipped ? 63 - SQUARES.indexOf(name) : SQUARES.indexOf(name);
    return [(place % 8) + 0.5, (place >> 3) + 0.5];
  }

  // The square that many columns right of and rows below the top left corner, if there is one.
  squareAt(column, row) {
    if (Math.min(column, row) < 0 || Math.max(column, row) >= 8) return undefined;
    const place = 8 * Math.floor(row) + Math.floor(column);
    return SQUARES[this.flipped ? 63 - place : place];
  }

  squareUnder({ clientX, clientY }) {
    const { left, top, width } = byId("squares").getBoundingClientRect();
    return this.squareAt((8 * (clientX - left)) / width, (8 * (clientY - top)) / width);
  }

  beside(name, right, down) {
    const [column, row] = this.#centre(name);
    return this.squareAt(column + right, row + down);
  }

  // With no chances, the gauge is greyed out.
  showChances(white) {
    const gauge = byId("gauge");
    gauge.classList.toggle("unknown", white === undefined);
    gauge.firstElementChild.style.scale = `1 ${white ?? 0.5}`;
    gauge.ariaValueNow = Math.round(100 * (white ?? 0.5));
    gauge.title = gauge.ariaValueText = white === undefined ? "Unknown" : `White's chances: ${percent(white)}`;
  }
}

export const ends = (uci) => [uci.slice(0, 2), uci.slice(2, 4)];
