"""Stage 2: replay a chunk's games, and store their positions in hash order."""

import dataclasses
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import chess
import numpy as np

from oneply.board.fen import Chess960Error, parse_position
from oneply.board.pgn import AFTER_NULL_MOVE, TEST_SHARE, Replay, UnusableGameError, is_test_game, replay
from oneply.board.tokens import Snapshot, encode_moves, encode_snapshots, identity_hashes, scramble, snapshot
from oneply.core.errors import OneplyError
from oneply.data_gen.chunks import Chunk, load_chunk
from oneply.data_gen.folder import WORK, Folder
from oneply.data_gen.job import Job, Source
from oneply.data_gen.labeller import engine_name
from oneply.data_gen.selection.mix import marked
from oneply.data_gen.sharp import sharp_positions
from oneply.data_gen.sorted_files import write_sorted
from oneply.data_gen.sources import open_bag
from oneply.data_gen.stage import Stage
from oneply.datasets.dataset import SPLITS
from oneply.datasets.entries import Entry, PuzzleRow
from oneply.datasets.evaluations import Listed, read_evaluation
from oneply.datasets.label_rows import LabelRow
from oneply.datasets.labels import BadRows, parse_labels
from oneply.datasets.positions import Positions

_ENGINES = f"{WORK}/engine"
_BAG_READ = 65_536

T = TypeVar("T")


class Found(NamedTuple):
    snapshots: list[Snapshot]
    held_out: bool
    not_sharp: int = 0
    after_null_move: int = 0
    known: dict[chess.Move, Listed] | None = None  # Scores that came with the entry's one position.


def replay_puzzle(row: PuzzleRow, observe: Callable[[chess.Board], T]) -> Replay[T]:
    line = row.replay(observe)
    if not line.observed:
        raise UnusableGameError("no moves")
    return line


def entry_positions(entry: Entry, *, sharp: bool = False) -> Found:
    """The positions of a game, a puzzle or a line that have a move to play."""
    if isinstance(entry, str) and entry.startswith("{"):
        board, known = read_evaluation(entry)
        return Found([snapshot(board)], is_test_game(board, board.fen()), known=known)
    if isinstance(entry, str):
        try:
            board = parse_position(entry)
        except Chess960Error:
            raise UnusableGameError("variant") from None
        except OneplyError:
            raise UnusableGameError("illegal position") from None
        snapshots, start_fen, after_null_move = [], board.fen(), 0
    elif isinstance(entry, PuzzleRow):
        line = replay_puzzle(entry, snapshot)
        return Found(line.observed, is_test_game(line.final, entry.fen))
    else:
        game = replay(entry, snapshot, until_null_move=True)
        after_null_move = game.plies_left_out
        board, snapshots, start_fen = game.final, game.observed, entry.tags.get("fen", "")
        if not snapshots and not start_fen:
            raise UnusableGameError("no moves")
        if sharp and snapshots:
            kept = sharp_positions(snapshots, board)
            not_sharp = len(snapshots) + any(board.legal_moves) - len(kept)
            return Found(kept, is_test_game(board, start_fen), not_sharp, after_null_move)
    if any(board.legal_moves):
        snapshots.append(snapshot(board))
    if not snapshots:
        raise UnusableGameError("finished position")
    return Found(snapshots, is_test_game(board, start_fen), after_null_move=after_null_move)


def unlabelled(boards: np.ndarray) -> Positions:
    nothing = np.empty(0, np.int16)
    return Positions(boards, np.zeros(len(boards), np.uint8), nothing, nothing, depths=nothing)


class Extracted(NamedTuple):
    positions: Positions
    held_out: bool
    not_sharp: int = 0
    after_null_move: int = 0


Extractor = Callable[[Entry, Job], Extracted]  # What a job keeps of one entry. Raises UnusableGameError.


def positions_to_label(entry: Entry, job: Job) -> Extracted:
    snapshots, held_out, not_sharp, after_null_move, known = entry_positions(entry, sharp=job.sharp)
    positions = unlabelled(boards := encode_snapshots(snapshots))
    if known:
        scores, depths = np.array([*known.values()], np.int16).T
        positions = Positions(boards, np.array([len(known)], np.uint8), encode_moves(known), scores, depths=depths)
    return Extracted(positions, held_out, not_sharp, after_null_move)


def record_engine(folder: Folder, engine: str, unit: int = 0) -> None:
    """Many workers may do so at once, and Google Cloud Storage takes only one write a second to a name."""
    folder.write(f"{_ENGINES}/{unit}", engine.encode())


def recorded_engine(folder: Folder) -> str | None:
    names = folder.names(_ENGINES)
    return folder.read(min(names)).decode() if names else None


@dataclasses.dataclass
class Extract(Stage):
    title = "Extracting positions"
    subfolder = "positions"

    chunks: list[str]
    job: Job
    extractor: Extractor
    stockfish: str | None = None

    @property
    def units(self) -> range:
        return range(len(self.chunks))

    @property
    def needs_engine(self) -> bool:
        """A cluster's driver need have no Stockfish, so the first workers say which one they have."""
        return bool(self.job.search) and not self.folder.names(_ENGINES)

    def run(self, unit: int) -> None:
        if self.needs_engine:
            record_engine(self.folder, engine_name(self.stockfish), unit)
        chunk, skipped, left_out = load_chunk(self.folder, self.chunks[unit]), Counter[str](), Counter[str]()
        if chunk.entries:
            found = self._from_entries(chunk, skipped, left_out)
        else:
            found = self._from_bag(*chunk.bag) if chunk.bag else _from_rows(chunk.rows, skipped)
        games = len(chunk.entries) - skipped.total() if chunk.entries else 0
        notes = {
            "games": games,
            "skipped": dict(skipped),
            "seen": sum(len(each if chunk.entries else each.actions) for each in found),
            "not sharp": left_out["not sharp"],
            AFTER_NULL_MOVE: left_out[AFTER_NULL_MOVE],
        }
        write_sorted(self.folder, self.unit_name(unit), [positions.regrouped() for positions in found], notes)

    def _from_entries(self, chunk: Chunk, skipped: Counter[str], left_out: Counter[str]) -> list[Positions]:
        splits: list[list[Positions]] = [[] for _ in SPLITS]
        for entry in chunk.entries:
            self.stop_if_abandoned()
            try:
                positions, held_out, not_sharp, after_null_move = self.extractor(entry, self.job)
                left_out.update({"not sharp": not_sharp, AFTER_NULL_MOVE: after_null_move})
                splits[held_out].append(marked(positions, chunk.origin) if chunk.origin else positions)
            except UnusableGameError as reason:
                skipped[str(reason)] += 1
        return list(map(Positions.concatenate, splits))

    def _from_bag(self, source: Source, start: int, stop: int) -> list[Positions]:
        bag, parts = open_bag(source), []
        for first in range(start, stop, _BAG_READ):
            self.stop_if_abandoned()
            parts.append(bag.read(first, min(first + _BAG_READ, stop)))
        return _split_by_position(Positions.concatenate(parts))


def _from_rows(rows: list[LabelRow], skipped: Counter[str]) -> list[Positions]:
    named = {split: positions for positions, split in parse_labels(rows, BadRows(skipped))}
    nothing = Positions.concatenate([])
    unnamed = _split_by_position(named.get(None, nothing))
    return [
        Positions.concatenate([named.get(split, nothing), rest]) for split, rest in zip(SPLITS, unnamed, strict=True)
    ]


def _split_by_position(records: Positions) -> list[Positions]:
    """For records that name no game. The hash is scrambled again, or all test positions would fall in one bucket."""
    held_out = scramble(identity_hashes(records.boards)) < TEST_SHARE * 2**64
    return [records.take(np.flatnonzero(held_out == wanted)) for wanted in (False, True)]
