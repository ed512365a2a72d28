// White's chances after each move.

import { percent, svg } from "./dom.js";

// `current` is the index of the move on the board, or -1. A click calls `choose` with an index.
export function drawGraph(holder, moves, current, choose) {
  const x = (ply) => (100 * (ply + 1)) / (moves.length + 0.5);
  const y = (ply) => 96 - 92 * moves[ply].win_probability;
  const curve = `M0 ${y(0)}${moves.map((_, ply) => `L${x(ply)} ${y(ply)}`).join("")}H100`;
  const stretched = { viewBox: "0 0 100 100", preserveAspectRatio: "none" };
  const area = svg(
    "svg",
    stretched,
    svg("path", { class: "area", d: `${curve}V100H0z` }),
    svg("path", { class: "level", d: "M0 50H100" }),
  );
  const cursor = current < 0 ? "" : svg("line", { x1: `${x(current)}%`, x2: `${x(current)}%`, y2: "100%" });
  const dots = moves.flatMap(({ move, judgement, win_probability }, ply) => {
    const title = svg("title", {}, `${move}: ${judgement}, ${percent(win_probability)}`);
    return judgement ? [svg("circle", { class: judgement, cx: `${x(ply)}%`, cy: `${y(ply)}%`, r: 4.5 }, title)] : [];
  });
  const click = ({ clientX }) => {
    const { left, width } = holder.getBoundingClientRect();
    const ply = Math.round(((clientX - left) / width) * (moves.length + 0.5)) - 1;
    choose(Math.min(Math.max(ply, 0), moves.length - 1));
  };
  holder.replaceChildren(svg("svg", { click }, area, cursor, ...dots));
}
