"""Positions and moves as the paper's tokens.

    place   0      1..64             65..68     69..70      71..73     74..76        77     78
            side   a8 b8 ... g1 h1   castling   en passant  halfmove   move number   move   value bin

Each board token is one FEN character, and `.` is both an empty square and padding.
"""

from collections.abc import Iterable, Sequence

import chess
import numpy as np
from jaxtyping import Int16, UInt8
from numpy.typing import ArrayLike

from oneply.board.fen import parse_fen
from oneply.board.values import BINS, to_bins
from oneply.core.errors import OneplyError

ALPHABET = "0123456789abcdefghpnrkqPBNRQKw."
BOARD_TOKENS = 77
SEQUENCE_TOKENS = 79
MAX_MOVES = 218
SIDE = 0
SQUARES = slice(1, 65)
CASTLING = slice(65, 69)
EN_PASSANT = slice(69, 71)
HALFMOVE = slice(71, 74)
MOVE_NUMBER = slice(74, 77)
IDENTITY = slice(0, 71)  # The first four FEN fields.

Boards = UInt8[np.ndarray, "positions 77"]
Snapshot = tuple[int, ...]

_LARGEST_COUNTER = 999
_NO_TOKEN = 255
_TO_TOKEN = bytes(ALPHABET.index(chr(byte)) if chr(byte) in ALPHABET else _NO_TOKEN for byte in range(256))
_TO_CHARACTER = ALPHABET.encode().ljust(256, b"?")
_EXPAND_RANKS = str.maketrans({"/": ""} | {str(run): "." * run for run in range(1, 9)})


def _all_actions() -> tuple[str, ...]:
    actions = []
    for square in chess.SQUARES:
        for piece in "QN":
            board = chess.BaseBoard.empty()
            board.set_piece_at(square, chess.Piece.from_symbol(piece))
            actions += [chess.Move(square, target).uci() for target in board.attacks(square)]
    files = chess.FILE_NAMES
    for start, end in ("21", "78"):
        for file in range(8):
            targets = [target for target in (file, file - 1, file + 1) if 0 <= target < 8]
            actions += [f"{files[file]}{start}{files[target]}{end}{piece}" for target in targets for piece in "qrbn"]
    return tuple(actions)


ACTIONS = _all_actions()
ACTION_IDS = {uci: action for action, uci in enumerate(ACTIONS)}
ACTION_MOVES = tuple(map(chess.Move.from_uci, ACTIONS))
_MOVE_IDS = {(move.from_square, move.to_square, move.promotion): action for action, move in enumerate(ACTION_MOVES)}


def encode_moves(moves: Iterable[chess.Move]) -> Int16[np.ndarray, " moves"]:
    return np.array([_MOVE_IDS[move.from_square, move.to_square, move.promotion] for move in moves], np.int16)


def encode_fens(fens: Sequence[str]) -> Boards:
    """Tokenizes FENs as `chess.Board.fen` writes them. Raises ValueError for other text."""
    tokens = _tokens("".join(map(_padded, fens)))
    if (tokens == _NO_TOKEN).any():
        raise ValueError("a FEN holds a character that has no token")
    return tokens.reshape(len(fens), BOARD_TOKENS)


def _padded(fen: str) -> str:
    placement, side, castling, en_passant, halfmove, number = fen.replace("-", ".").split()
    halfmove, number = (counter if len(counter) <= 3 else str(_LARGEST_COUNTER) for counter in (halfmove, number))
    text = f"{side}{placement.translate(_EXPAND_RANKS)}{castling:.<4}{en_passant:.<2}{halfmove:.<3}{number:.<3}"
    if len(text) != BOARD_TOKENS:
        raise ValueError(f"not a FEN: {fen!r}")
    return text


def decode_fen(tokens: UInt8[np.ndarray, " 77"]) -> str:
    text = tokens.tobytes().translate(_TO_CHARACTER).decode()
    placement = "/".join([text[start : start + 8] for start in range(1, 65, 8)])
    for run in range(8, 0, -1):
        placement = placement.replace("." * run, str(run))
    fields = (text[CASTLING], text[EN_PASSANT], text[HALFMOVE], text[HALFMOVE.stop :])
    return " ".join([placement, text[SIDE], *[field.rstrip(".") or "-" for field in fields]])


def _tokens(text: str) -> np.ndarray:
    return np.frombuffer(text.encode().translate(_TO_TOKEN), np.uint8)


def _token_table(texts: Sequence[str]) -> np.ndarray:
    width = max(map(len, texts))
    return _tokens("".join(text.ljust(width, ".") for text in texts)).reshape(len(texts), width)


PIECE_TOKENS = _tokens(".pnbrqk.PNBRQK")
SIDE_TOKENS = _token_table(["b", "w"])
_CASTLING_CORNERS = np.array([chess.H1, chess.A1, chess.H8, chess.A8], np.uint64)
CASTLING_TOKENS = _token_table(["".join(c for bit, c in enumerate("KQkq") if mask >> bit & 1) for mask in range(16)])
EN_PASSANT_TOKENS = _token_table(["", *chess.SQUARE_NAMES[1:]])  # No capture lands on a1, so 0 stands for none.
COUNTER_TOKENS = _token_table([str(count) for count in range(_LARGEST_COUNTER + 1)])


def snapshot(board: chess.Board) -> Snapshot:
    """What `encode_snapshots` needs of a board that is about to change. Far cheaper than a copy or a FEN."""
    return (
        board.pawns,
        board.knights,
        board.bishops,
        board.rooks,
        board.queens,
        board.kings,
        board.occupied_co[chess.WHITE],
        board.turn,
        board.clean_castling_rights(),
        board.ep_square if board.ep_square and board.has_legal_en_passant() else 0,
        min(board.halfmove_clock, _LARGEST_COUNTER),
        min(board.fullmove_number, _LARGEST_COUNTER),
    )


def encode_snapshots(snapshots: Sequence[Snapshot]) -> Boards:
    fields = np.array(snapshots, np.uint64).reshape(-1, 12)
    # Big-endian bytes put rank 8 first, and little-endian bits put the a-file first.
    planes = np.unpackbits(fields[:, :7].astype(">u8").view(np.uint8), axis=1, bitorder="little").reshape(-1, 7, 64)
    pieces = np.einsum("bps,p->bs", planes, np.arange(1, 8, dtype=np.uint8))
    side, rights, en_passant, halfmove, number = fields[:, 7:].T
    castling = (rights[:, None] >> _CASTLING_CORNERS & 1) @ np.array([1, 2, 4, 8], np.uint64)
    return np.hstack(
        [
            SIDE_TOKENS[side],
            PIECE_TOKENS[pieces],
            CASTLING_TOKENS[castling],
            EN_PASSANT_TOKENS[en_passant],
            COUNTER_TOKENS[halfmove],
            COUNTER_TOKENS[number],
        ]
    )


def encode_boards(boards: Iterable[chess.Board]) -> Boards:
    return encode_snapshots([snapshot(board) for board in boards])


def encode_example(
    fen: str | chess.Board, move: str | None = None, win_probability: float | None = None
) -> Int16[np.ndarray, " tokens"]:
    """Encodes one labelled move as the paper's sequence, or only the start of it.

    Args:
        fen: The position, as a FEN or a board.
        move: A legal move in UCI notation.
        win_probability: From 0 to 1, for the side that plays the move.

    Returns:
        77 tokens for the board, then one for the move and one for the value's bin, as far as those are given.

    Example:
        >>> encode_example(chess.STARTING_FEN, "e2e4", 0.5)[-2:].tolist()
        [317, 63]
    """
    board = parse_fen(fen if isinstance(fen, str) else fen.fen())
    if win_probability is not None and not 0 <= win_probability <= 1:
        raise OneplyError(f"A win probability lies between 0 and 1, and {win_probability} does not.")
    if (move, win_probability) != (None, None) and move not in {legal.uci() for legal in board.legal_moves}:
        raise OneplyError(
            f"{move!r} is not a legal move in {board.fen()!r}. Write moves in UCI, such as e2e4 or a7a8q."
        )
    action = [ACTION_IDS[move]] if move else []
    value = [] if win_probability is None else [to_bins(np.array(win_probability))]
    return np.array([*encode_boards([board])[0], *action, *value], np.int16)


def decode_example(tokens: ArrayLike) -> tuple[str, str | None, float | None]:
    """Undoes `encode_example`.

    Args:
        tokens: The board's 77, which the move's and then the bin's may follow.

    Returns:
        The FEN, the move in UCI notation and the centre of the bin, with None for what the tokens leave out.

    Example:
        >>> decode_example(encode_example("7k/8/8/8/8/8/8/K7 w - - 0 1", "a1b2", 1.0))
        ('7k/8/8/8/8/8/8/K7 w - - 0 1', 'a1b2', 0.99609375)
    """
    given = np.asarray(tokens)
    if given.ndim != 1 or not BOARD_TOKENS <= len(given) <= SEQUENCE_TOKENS or given.dtype.kind not in "iu":
        raise OneplyError(f"An example is 77 to 79 whole numbers, and this is {given.dtype} of shape {given.shape}.")
    limits = np.array([len(ALPHABET)] * BOARD_TOKENS + [len(ACTIONS), BINS])[: len(given)]
    if (wrong := np.flatnonzero((given < 0) | (given >= limits))).size:
        raise OneplyError(f"Token {wrong[0]} must be from 0 to {limits[wrong[0]] - 1}, not {given[wrong[0]]}.")
    fen, (action, value, *_) = decode_fen(given[:BOARD_TOKENS].astype(np.uint8)), [*given[BOARD_TOKENS:], None, None]
    example = fen, None if action is None else ACTIONS[action], None if value is None else (int(value) + 0.5) / BINS
    if not np.array_equal(encode_example(*example), given):
        raise OneplyError(f"These tokens read as {fen!r}, but are not its encoding. Are they in the right order?")
    return example


def identities(boards: Boards) -> np.ndarray:
    """One comparable value a position, equal exactly when the first four FEN fields are. Sorts by `identity_hashes`."""
    hashes = identity_hashes(boards).astype(">u8")[:, None].view(np.uint8)
    keys = np.hstack([hashes, boards[:, IDENTITY]])
    return keys.view(f"V{keys.shape[1]}").ravel()


def identity_hashes(boards: Boards) -> np.ndarray:
    """A uniform 64-bit hash of the first four FEN fields, the same on every machine."""
    padded = np.zeros((len(boards), 72), np.uint8)
    padded[:, IDENTITY] = boards[:, IDENTITY]
    hashes = np.zeros(len(boards), np.uint64)
    for word in padded.view("<u8").T:
        hashes = scramble(hashes ^ word)
    return hashes


def scramble(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64's output function, on an array of uint64."""
    mixed = numbers + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> 27) * np.uint64(0x94D049BB133111EB)
    return mixed ^ mixed >> 31
