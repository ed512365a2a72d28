// Building elements. Strings become text nodes and never markup, so what a PGN says stays text.

export const byId = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export const playerOptions = (players) => players.map(({ name }) => new Option(name, name));

// On a phone, the panels are below the board.
export const revealBoard = () => byId("board").scrollIntoView({ block: "nearest" });

export function offerDownload(link, pgn) {
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([pgn], { type: "application/x-chess-pgn" }));
}

export function onSubmit(form, act) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

const DOUBLE_TAP_MILLISECONDS = 300;
const DOUBLE_TAP_PIXELS = 24;
let earlierClick, lastClick;
addEventListener("click", (event) => ([earlierClick, lastClick] = [lastClick, event]), { capture: true });

const repeatsTheTap = ({ timeStamp, clientX, clientY }) =>
  timeStamp - earlierClick?.timeStamp < DOUBLE_TAP_MILLISECONDS &&
  Math.hypot(clientX - earlierClick.clientX, clientY - earlierClick.clientY) < DOUBLE_TAP_PIXELS;

// For what must not happen twice. Not every browser counts the second half of a double tap in `detail`.
export const singleClicks = (action) => (event) => {
  const isSecond = event.detail > 1 || (event.detail > 0 && repeatsTheTap(event));
  if (!isSecond) action();
};
