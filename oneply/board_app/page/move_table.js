// The table of every legal move. Its columns are filled as their answers arrive.

import { byId, html, percent, svg } from "./dom.js";

export class MoveTable {
  #table = byId("moves");
  #rows = new Map();
  #ranks = new Map(); // For each column that has arrived, a number for each move. Higher is better.
  #sortedBy = "first";
  #actions;

  // `actions` has play(uci) and point(uci), which gets null when the pointer leaves.
  constructor(actions) {
    this.#actions = actions;
    this.#table.tBodies[0].addEventListener("pointerleave", () => actions.point(null));
  }

  set busy(isBusy) {
    this.#table.ariaBusy = isBusy;
  }

  // Each column has a `key`, a `title` and a `hint`, and may be `sortable`.
  reset(legal, columns) {
    const hadFocus = this.#table.tBodies[0].matches(":has(:focus-visible)");
    if (!columns.some(({ key }) => key === this.#sortedBy)) this.#sortedBy = "first";
    this.#ranks.clear();
    this.#rows = new Map(legal.map((move) => [move.uci, this.#row(move, columns)]));
    this.#table.hidden = !legal.length;
    this.#table.tHead.replaceChildren(
      html("tr", {}, html("th", {}, "Move"), ...columns.map((each) => this.#title(each))),
    );
    this.#table.tBodies[0].replaceChildren(...[...this.#rows.values()].map(({ row }) => row));
    this.#table.parentNode.scrollTop = 0;
    if (hadFocus) queueMicrotask(() => this.#table.querySelector("tbody button")?.focus());
  }

  #title({ key, title, hint, sortable }) {
    const sort = () => {
      this.#sortedBy = key;
      this.#sort();
    };
    return html("th", { class: key, title: hint }, sortable ? html("button", { click: sort }, title) : title);
  }

  #row({ uci, san }, columns) {
    const cells = Object.fromEntries(columns.map(({ key }) => [key, html("td", { class: key })]));
    const point = () => this.#actions.point(uci);
    const listeners = { click: () => this.#actions.play(uci), pointermove: point, focusin: point };
    const row = html("tr", listeners, html("th", { scope: "row" }, html("button", {}, san)), ...Object.values(cells));
    return { row, cells };
  }

  // `entries` has for each move its UCI, the cell's contents, and a number to sort by.
  fill(key, entries) {
    for (const [uci, contents] of entries) this.#rows.get(uci).cells[key].replaceChildren(...contents);
    this.#ranks.set(key, new Map(entries.map(([uci, , rank]) => [uci, rank])));
    if (key === this.#sortedBy || (key === "first" && !this.#ranks.has(this.#sortedBy))) this.#sort(key);
  }

  #sort(key = this.#sortedBy) {
    const ranks = this.#ranks.get(key);
    for (const title of this.#table.tHead.rows[0].cells) title.ariaSort = title.className === key ? "descending" : null;
    if (!ranks) return;
    const order = [...this.#rows.keys()].sort((one, other) => ranks.get(other) - ranks.get(one));
    this.#table.tBodies[0].append(...order.map((uci) => this.#rows.get(uci).row));
  }
}

// A player gives a win probability, or how often it would play the move, or only its choice.
export function valueCell({ wins, played, mate, capped }, place) {
  if (wins === undefined && played === undefined) return [place ? "" : "its choice"];
  const figure = html("span", { class: "value" }, mateText(mate) ?? (capped ? "≤ " : "") + percent(wins ?? played, 1));
  if (capped) figure.title = "The search hardly looked at this move. It is no better than the one above.";
  figure.style.setProperty("--share", percent(wins ?? played, 1));
  return [figure];
}

export const mateText = (mate) => (mate ? `${mate > 0 ? "Mate" : "Mated"} in ${Math.abs(mate)}` : null);

export function shareCell(share) {
  const figure = html("span", { class: share < 0.005 ? "share rare" : "share" }, share < 0.005 ? "·" : percent(share));
  figure.style.setProperty("--share", percent(Math.sqrt(share) / 2));
  return [figure];
}

// Losses lie to the left and wins to the right. The shaded ends are forced mates.
export function binsCell(heights, mateShare) {
  const width = heights.length;
  const outline = heights.map((height, place) => `V${100 - height}H${place + 1}`).join("");
  const mates = [0, 1 - mateShare].map((start) =>
    svg("rect", { x: start * width, width: mateShare * width, height: 100 }),
  );
  const frame = { class: "bins", viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", "aria-hidden": true };
  return [svg("svg", frame, ...mates, svg("path", { d: `M0 100${outline}V100z` }))];
}

export function tacticsCell(tactics) {
  const words = (name) => name.replace(/^can_/, "").replaceAll("_", " ");
  return tactics.map(({ name, pieces }) => html("span", { class: "chip", title: pieces.join(", ") }, words(name)));
}
