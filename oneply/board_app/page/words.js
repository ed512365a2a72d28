// Phrases that several screens use.

import { percent } from "./dom.js";

export function endingText({ result, reason }) {
  const outcome = { "1-0": "White wins", "0-1": "Black wins" }[result] ?? "Drawn";
  return `${outcome} ${reason === "time" ? "on" : "by"} ${reason}`;
}

// A win probability and a mate's distance, turned from the mover's side to White's.
export const forWhite = (side, wins, mate) =>
  side === "White" || wins === undefined ? [wins, mate] : [1 - wins, -mate];

export function outlookText(white, mate) {
  return mate ? `${mate > 0 ? "White" : "Black"} mates in ${Math.abs(mate)}` : `White's chances ${percent(white)}`;
}

// Null for a game between nobody.
export function titleOf({ White = "?", Black = "?", Result = "*" }) {
  if (White === "?" && Black === "?") return null;
  return `${White} – ${Black}${Result === "*" ? "" : `, ${Result.replaceAll("1/2", "½")}`}`;
}
