// Reading a FEN. The page knows no rule of chess: the server lists the legal moves.

export const START = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";
export const SIDES = { w: "White", b: "Black" };
export const KINDS = { p: "pawn", n: "knight", b: "bishop", r: "rook", q: "queen", k: "king" };

// From a8 to h1, as a FEN lists them.
export const SQUARES = [..."87654321"].flatMap((rank) => [..."abcdefgh"].map((file) => file + rank));

export const turnOf = (fen) => fen.split(" ")[1];

export const opposite = (side) => (side === "w" ? "b" : "w");

export const pieceName = (side, kind) => `${SIDES[side].toLowerCase()} ${KINDS[kind]}`;

export const pieceImage = (name) => `pieces/${name.replace(" ", "-")}.svg`;

// For each occupied square, a name such as "white knight".
export function piecesOf(fen) {
  const letters = fen
    .split(" ")[0]
    .replaceAll("/", "")
    .replace(/\d/g, (count) => ".".repeat(count));
  const named = (letter) => pieceName(letter < "a" ? "w" : "b", letter.toLowerCase());
  return new Map([...letters].flatMap((letter, place) => (letter === "." ? [] : [[SQUARES[place], named(letter)]])));
}

// As in "12." or "12…", for the move that is played in this position.
export const moveNumber = (fen) => fen.split(" ")[5] + (turnOf(fen) === "w" ? "." : "…");
