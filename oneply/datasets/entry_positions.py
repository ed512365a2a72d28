"""From one game, puzzle or line of an input to its positions that have a move to play."""

from typing import NamedTuple

import chess

from oneply.board.fen import Chess960Error, parse_position
from oneply.board.pgn import RawGame, UnusableGameError, is_test_game, replay
from oneply.board.tokens import Snapshot, snapshot
from oneply.core.errors import OneplyError
from oneply.datasets.entries import Entry, PuzzleRow
from oneply.datasets.evaluations import Listed, read_evaluation
from oneply.datasets.sharp import sharp_positions


class EntryPositions(NamedTuple):
    snapshots: list[Snapshot]
    held_out: bool  # Whether the entry belongs to the test split.
    not_sharp: int = 0  # This and the next count positions that were left out.
    after_null_move: int = 0
    known: dict[chess.Move, Listed] | None = None  # Scores that came with the entry's one position.


def entry_positions(entry: Entry, *, sharp: bool = False) -> EntryPositions:
    """Raises UnusableGameError with the reason, if there are none. `sharp` keeps only a game's tactical ones."""
    if isinstance(entry, RawGame):
        return _of_game(entry, sharp=sharp)
    if isinstance(entry, PuzzleRow):
        return _of_puzzle(entry)
    return _of_evaluation(entry) if entry.startswith("{") else _of_fen(entry)


def _of_game(entry: RawGame, *, sharp: bool) -> EntryPositions:
    game, start_fen = replay(entry, snapshot, until_null_move=True), entry.tags.get("fen", "")
    if not game.observed and not start_fen:
        raise UnusableGameError("no moves")
    snapshots = game.observed + _unless_finished(game.final)
    if not snapshots:
        raise UnusableGameError("finished position")
    kept = sharp_positions(game.observed, game.final) if sharp and game.observed else snapshots
    return EntryPositions(kept, is_test_game(game.final, start_fen), len(snapshots) - len(kept), game.plies_left_out)


def _of_puzzle(row: PuzzleRow) -> EntryPositions:
    line = row.replay(snapshot)
    if not line.observed:
        raise UnusableGameError("no moves")
    return EntryPositions(line.observed, is_test_game(line.final, row.fen))


def _of_evaluation(line: str) -> EntryPositions:
    board, known = read_evaluation(line)
    return EntryPositions([snapshot(board)], is_test_game(board, board.fen()), known=known)


def _of_fen(fen: str) -> EntryPositions:
    try:
        board = parse_position(fen)
    except Chess960Error:
        raise UnusableGameError("variant") from None
    except OneplyError:
        raise UnusableGameError("illegal position") from None
    snapshots = _unless_finished(board)
    if not snapshots:
        raise UnusableGameError("finished position")
    return EntryPositions(snapshots, is_test_game(board, board.fen()))


def _unless_finished(board: chess.Board) -> list[Snapshot]:
    return [snapshot(board)] if any(board.legal_moves) else []
