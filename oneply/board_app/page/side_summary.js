// One side's part of a review: its accuracy and its mistakes.

import { html, percent } from "./dom.js";
import { SIDES, turnOf } from "./fen.js";
import { GLYPHS, MARKS } from "./notation.js";

// `actions` has show(node), and retry(mistakes), which gets their entries in the report.
export function sideSummary(side, { moves, ...sides }, mainLine, actions) {
  const { name, accuracy, inaccuracies, mistakes, blunders } = sides[SIDES[side].toLowerCase()];
  const count = (number, one, many) =>
    html("span", { class: number ? one : "" }, `${number} ${number === 1 ? one : many}`);
  const marked = moves
    .map((move, ply) => ({ ...move, node: mainLine[ply], fen: mainLine[ply].parent.fen }))
    .filter(({ judgement, node }) => judgement && turnOf(node.parent.fen) === side);
  const row = ({ move, judgement, loss, better, node }) =>
    html(
      "button",
      { class: "marked", click: () => actions.show(node) },
      html("b", { class: judgement }, move + GLYPHS[MARKS[judgement]]),
      html("span", {}, `${better} was better`),
      `−${percent(loss)}`,
    );
  const retry = html(
    "button",
    { class: "retry", click: () => actions.retry(marked) },
    `Retry ${SIDES[side]}'s mistakes`,
  );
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
    ...marked.map(row),
    marked.length ? retry : "",
  );
}
