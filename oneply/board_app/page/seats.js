// The two lines beside the board: each player's name, captured pieces, lead in material and clock.

import { secondsAt } from "./clock.js";
import { byId, html } from "./dom.js";
import { opposite, pieceImage, piecesOf, SIDES, turnOf } from "./fen.js";
import { pathTo } from "./game.js";

const WORTH = { pawn: 1, knight: 3, bishop: 3, rook: 5, queen: 9, king: 0 };
const LOW_ON_TIME = 20; // Seconds, below which tenths are shown.

const worthOf = (piece) => WORTH[piece.split(" ")[1]];
const piecesFor = (side, fen) => [...piecesOf(fen).values()].filter((piece) => piece[0] === side);
const material = (side, fen) => piecesFor(side, fen).reduce((total, piece) => total + worthOf(piece), 0);
const seatsOf = (game) =>
  [byId("near"), byId("far")].map((seat, far) => [seat, Boolean(far) === game.flipped ? "w" : "b"]);

export function showSeats(game) {
  const { current, tags } = game;
  for (const [seat, side] of seatsOf(game)) {
    const [name, rating] = [tags[SIDES[side]] ?? "?", tags[`${SIDES[side]}Elo`] ?? "?"];
    const lead = material(side, current.fen) - material(opposite(side), current.fen);
    const taken = capturedBy(side, current).map((piece) => html("img", { src: pieceImage(piece), alt: piece }));
    seat.dataset.side = side;
    seat.querySelector(".name").textContent =
      (name === "?" ? SIDES[side] : name) + (rating === "?" ? "" : ` (${rating})`);
    seat.querySelector(".captured").replaceChildren(...taken);
    seat.querySelector(".lead").textContent = lead > 0 ? `+${lead}` : "";
  }
}

export function showClocks(game, clock) {
  for (const [seat, side] of seatsOf(game)) {
    const seconds = game.match?.clock ? clock.left(game, side) : secondsAt(game, game.current, side);
    const face = seat.querySelector(".clock");
    face.hidden = seconds === undefined;
    face.textContent = face.hidden ? "" : timeText(seconds);
    face.classList.toggle("running", clock.isRunning(game, side));
    face.classList.toggle("low", seconds < LOW_ON_TIME);
  }
}

function timeText(seconds) {
  const rest =
    seconds < LOW_ON_TIME
      ? (Math.floor(10 * seconds) / 10).toFixed(1).padStart(4, "0")
      : String(Math.floor(seconds % 60)).padStart(2, "0");
  return `${Math.floor(seconds / 60)}:${rest}`;
}

function capturedBy(side, node) {
  const captures = pathTo(node).filter(({ san, parent }) => san.includes("x") && turnOf(parent.fen) === side);
  const victim = ({ uci, parent }) =>
    piecesOf(parent.fen).get(uci.slice(2, 4)) ?? `${SIDES[opposite(side)].toLowerCase()} pawn`;
  return captures.map(victim).sort((one, other) => worthOf(one) - worthOf(other));
}
