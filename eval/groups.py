"""The kinds of position by which results are broken down. In each grouping a position is in exactly one group."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import chess
import msgspec

from oneply.core.progress import progress
from oneply.logic import facts
from oneply.logic.fits import fit_trusted_rules
from oneply.logic.rules import load_rules
from oneply.storage.cache import read_entry, write_entry

T = TypeVar("T")

PHASES = ("opening", "middlegame", "endgame")
STANDINGS = ("won", "level", "lost")
# A move that fits several is of the first.
_KINDS = ("promotion", "check", "capture", "quiet")
_TACTICS = ("can_fork", "skewer", "discovered_check", "pin", "can_check", "discovered_threat", "can_threat", "none")
_LAST_OPENING_MOVE, _FEWEST_OPENING_PIECES, _MOST_ENDGAME_PIECES = 12, 11, 6
_WON = 0.75
_CACHED_TOGETHER = 1000


class Groups(msgspec.Struct, frozen=True):
    phase: str
    standing: str
    piece: str  # These three are of the best move.
    kind: str
    tactic: str


_IN_ORDER = dict(
    zip(Groups.__struct_fields__, (PHASES, STANDINGS, chess.PIECE_NAMES[1:], _KINDS, _TACTICS), strict=True)
)


class BestMove(NamedTuple):
    fen: str
    move: str  # In UCI notation.
    chance: float  # Its win probability.


def groups_of(positions: Sequence[BestMove]) -> list[Groups]:
    """They are cached, since the rules of tactics take longer than a model, and a test set is used many times."""
    found: list[Groups] = []
    with progress("Grouping", len(positions)) as bar:
        for start in range(0, len(positions), _CACHED_TOGETHER):
            some = positions[start : start + _CACHED_TOGETHER]
            identity = repr([_definitions(), some])
            content = read_entry("groups", identity)
            if content is None:
                content = msgspec.json.encode(list(map(_groups, some)))
                write_entry("groups", identity, content)
            found += msgspec.json.decode(content, type=list[Groups])
            bar.advance(len(some))
    return found


@functools.cache
def _definitions() -> list[str]:
    return [load_rules().program, *(Path(str(file)).read_text() for file in (__file__, facts.__file__))]


def _groups(best: BestMove) -> Groups:
    board, move = chess.Board(best.fen), chess.Move.from_uci(best.move)
    piece = chess.piece_name(board.piece_type_at(move.from_square) or chess.PAWN)
    return Groups(phase_of(board), standing_of(best.chance), piece, _kind_of(board, move), tactic_of(board, move))


def tactic_of(board: chess.Board, move: chess.Move) -> str:
    fits = fit_trusted_rules(load_rules(), board, move)
    return next((name for name in _TACTICS if name in fits), "none")


def phase_of(board: chess.Board) -> str:
    pieces = (board.occupied & ~board.pawns & ~board.kings).bit_count()
    if pieces <= _MOST_ENDGAME_PIECES:
        return "endgame"
    is_early = board.fullmove_number <= _LAST_OPENING_MOVE and pieces >= _FEWEST_OPENING_PIECES
    return "opening" if is_early else "middlegame"


def standing_of(chance: float) -> str:
    return "won" if chance >= _WON else "lost" if chance <= 1 - _WON else "level"


def _kind_of(board: chess.Board, move: chess.Move) -> str:
    if move.promotion:
        return "promotion"
    return "check" if board.gives_check(move) else "capture" if board.is_capture(move) else "quiet"


def by_group(items: Iterable[tuple[Groups, T]]) -> dict[str, dict[str, list[T]]]:
    """For each grouping, the items of each group that has any."""
    found = {grouping: {str(name): list[T]() for name in names} for grouping, names in _IN_ORDER.items()}
    for groups, item in items:
        for grouping, name in msgspec.structs.asdict(groups).items():
            found[grouping][name].append(item)
    return {grouping: {name: own for name, own in groups.items() if own} for grouping, groups in found.items()}
