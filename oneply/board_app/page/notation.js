// The moves of the game, with their comments and variations.

import { textOf } from "./comments.js";
import { byId, html, singleClicks } from "./dom.js";
import { moveNumber, turnOf } from "./fen.js";
import { pathTo } from "./game.js";
import { titleOf } from "./words.js";

export const GLYPHS = {
  1: "!",
  2: "?",
  3: "!!",
  4: "??",
  5: "!?",
  6: "?!",
  10: "=",
  13: "∞",
  14: "+=",
  15: "=+",
  16: "±",
  17: "∓",
  18: "+−",
  19: "−+",
};
export const MARKS = { inaccuracy: 6, mistake: 2, blunder: 4 };

export function showNotation(desk) {
  const sheet = byId("notation");
  let drawn = {};
  let buttons;

  function moveButton(node, numbered) {
    const number = numbered || turnOf(node.parent.fen) === "w" ? html("small", {}, moveNumber(node.parent.fen)) : "";
    const mark = Object.keys(MARKS).find((name) => node.nags.includes(MARKS[name])) ?? "";
    const text = node.san + node.nags.map((nag) => GLYPHS[nag] ?? "").join("");
    const button = html("button", { class: `move ${mark}`, tabindex: -1, click: () => desk.go(node) }, number, text);
    buttons.set(node, button);
    return button;
  }

  function line(first) {
    const parts = [];
    let numbered = true;
    for (let node = first; node; node = node.children[0]) {
      const siblings = node.parent.children;
      const variations = siblings[0] === node ? siblings.slice(1) : [];
      const asides = [
        ...comment(node.comments),
        ...variations.map((other) => html("span", { class: "variation" }, ...line(other))),
      ];
      parts.push(...comment(node.before), moveButton(node, numbered), ...asides);
      numbered = asides.length > 0;
    }
    return parts;
  }

  byId("promote").addEventListener("click", () => desk.edit("Make main line", (game) => game.promote(game.current)));
  const deleteFromHere = () => desk.edit("Delete from here", (game) => game.remove(game.current));
  byId("delete").addEventListener("click", singleClicks(deleteFromHere));

  desk.paint(() => {
    const { game } = desk;
    if (drawn.game !== game || drawn.version !== game.version) {
      drawn = { game, version: game.version };
      buttons = new Map();
      sheet.replaceChildren(...comment(game.root.comments), ...line(game.root.children[0]));
    }
    sheet.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const current = buttons.get(game.current);
    current?.setAttribute("aria-current", "step");
    sheet.scrollTop = current ? current.offsetTop - sheet.clientHeight / 2 : 0;
    byId("game-title").textContent = titleOf(game.tags) ?? "Moves";
    byId("delete").hidden = desk.mode === "play" || !current || Boolean(desk.scratch);
    byId("promote").hidden = pathTo(game.current).every((node) => node.parent.children[0] === node);
  });
}

function comment(comments) {
  const text = textOf(comments);
  return text ? [html("span", { class: "comment" }, text)] : [];
}
