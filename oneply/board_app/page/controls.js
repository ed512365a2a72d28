// The buttons and keys that every mode shares.

import { byId, onSubmit } from "./dom.js";
import { turnOf } from "./fen.js";
import { endOf, otherVariation } from "./game.js";
import { disable, report } from "./notice.js";
import { ask } from "./server.js";

const STEPS = {
  first: (game) => game.root,
  back: (game) => game.current.parent,
  forward: (game) => game.current.children[0],
  last: (game) => endOf(game.current),
  above: (game) => otherVariation(game.current, -1),
  below: (game) => otherVariation(game.current, 1),
};
const KEYS = {
  Home: "first",
  ArrowLeft: "back",
  ArrowRight: "forward",
  End: "last",
  ArrowUp: "above",
  ArrowDown: "below",
};

export function offerStepping(desk) {
  const buttons = document.querySelectorAll("[data-step]");

  function flip() {
    desk.game.flipped = !desk.game.flipped;
    desk.refresh();
  }

  for (const button of buttons) button.addEventListener("click", () => desk.go(STEPS[button.dataset.step](desk.game)));
  byId("flip").addEventListener("click", flip);
  document.addEventListener("keydown", (event) => {
    const isTyping =
      event.target.closest("select, textarea, dialog, input:not([type=checkbox])") &&
      !event.target.matches("#typed :placeholder-shown");
    if (event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey || isTyping) return;
    if (event.key === "f" && !event.target.matches("#typed input")) flip();
    const node = STEPS[KEYS[event.key]]?.(desk.game);
    if (node) event.preventDefault();
    desk.go(node);
  });
  desk.watch(() => {
    for (const button of buttons) {
      const node = STEPS[button.dataset.step](desk.game);
      const edge = ["first", "back"].includes(button.dataset.step) ? "start" : "end";
      disable(button, (!node || node === desk.game.current) && `This is the ${edge} of the line.`);
    }
  });
}

export function offerTypedMoves(desk, input) {
  const field = byId("typed").elements[0];

  async function play() {
    if (!input.isOpen || !desk.position || turnOf(desk.game.current.fen) !== input.side)
      throw new Error("You cannot move now.");
    const { current, line } = desk.game;
    const { uci } = await ask("typed_move", { ...line, text: field.value });
    if (current !== desk.game.current) return;
    field.value = "";
    desk.play(uci);
  }

  onSubmit(byId("typed"), () => play().catch(report));
}

export function offerUndoing(desk) {
  for (const way of ["undo", "redo"]) byId(way).addEventListener("click", () => desk.takeStep(way));
  document.addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey) || event.target.closest("input, textarea")) return;
    const way = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key.toLowerCase()];
    if (!way) return;
    event.preventDefault();
    desk.takeStep(way);
  });
  desk.paint(() => {
    for (const way of ["undo", "redo"]) {
      const name = desk.nextStep(way);
      byId(way).dataset.title = `${byId(way).ariaLabel}: ${name}`;
      disable(byId(way), !name && `There is nothing to ${way}${desk.scratch ? " in a retry" : ""}.`);
    }
  });
}

export function offerThemes() {
  const { style } = document.documentElement;
  style.colorScheme = localStorage.getItem("oneply-theme") ?? "";
  byId("theme").addEventListener("click", () => {
    const isDark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
    localStorage.setItem("oneply-theme", style.colorScheme);
  });
}

export function offerClosing() {
  for (const button of document.querySelectorAll("[data-close]"))
    button.addEventListener("click", () => button.closest("dialog").close());
}
