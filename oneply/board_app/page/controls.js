// The buttons and keys that every mode shares.

import { byId, onSubmit } from "./dom.js";
import { endOf, otherVariation } from "./game.js";
import { ask, notify, report } from "./server.js";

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
      button.ariaDisabled = !node || node === desk.game.current;
    }
  });
}

export function offerTypedMoves(desk, input) {
  const field = byId("typed").elements[0];

  async function play() {
    if (!input.isOpen) throw new Error("You cannot move now.");
    const { current, line } = desk.game;
    const { uci } = await ask("typed_move", { ...line, text: field.value });
    if (current !== desk.game.current) return;
    field.value = "";
    desk.play(uci);
  }

  onSubmit(byId("typed"), () => play().catch(report));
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
  byId("dismiss").addEventListener("click", () => notify(null));
  for (const button of document.querySelectorAll("[data-close]"))
    button.addEventListener("click", () => button.closest("dialog").close());
}
