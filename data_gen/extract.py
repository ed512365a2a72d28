"""Stage 2: replay a chunk's games, and store their positions in hash order."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import chess
import numpy as np

from oneply.board.fen import Chess960Error, parse_position
from oneply.board.pgn import AFTER_NULL_MOVE, TEST_SHARE, RawGame, Replay, UnusableGameError, is_test_game, replay
from oneply.board.tokens import Snapshot, encode_moves, encode_snapshots, identity_hashes, scramble, snapshot
from oneply.core.errors import OneplyError
from oneply.data_gen.chunks import load_chunk
from oneply.data_gen.job import Job, Source
from oneply.data_gen.sharp import sharp_positions
from oneply.data_gen.sources import Entry, PuzzleRow, open_bag
from oneply.data_gen.stage import Stage
from oneply.datasets.dataset import SPLITS, Split
from oneply.datasets.evaluations import read_evaluation
from oneply.datasets.positions import Positions
from oneply.datasets.shards import BLOCK_POSITIONS, Shard

_BAG_READ = 65_536

T = TypeVar("T")


class Found(NamedTuple):
    snapshots: list[Snapshot]
    held_out: bool
    not_sharp: int = 0
    after_null_move: int = 0
    known: dict[chess.Move, int] | None = None  # Scores that came with the entry's one position.


def replay_puzzle(row: PuzzleRow, observe: Callable[[chess.Board], T]) -> Replay[T]:
    line = replay(RawGame({"fen": row.fen}, row.moves), observe)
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
    return Positions(boards, np.zeros(len(boards), np.uint8), *np.empty((2, 0), np.int16))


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
        positions = Positions(
            boards, np.array([len(known)], np.uint8), encode_moves(known), np.array([*known.values()], np.int16)
        )
    return Extracted(positions, held_out, not_sharp, after_null_move)


@dataclasses.dataclass
class Extract(Stage):
    """A unit holds its train positions and then its test positions, each sorted, with a sparse index of hashes."""

    title = "Extracting positions"
    subfolder = "positions"

    chunks: int
    job: Job
    extractor: Extractor

    @property
    def units(self) -> int:
        return self.chunks

    def run(self, unit: int) -> None:
        chunk, skipped, left_out = load_chunk(self.folder, unit), Counter[str](), Counter[str]()
        found = self._from_bag(*chunk.bag) if chunk.bag else self._from_entries(chunk.entries, skipped, left_out)
        ordered = [positions.regrouped() for positions in found]
        notes = {
            "games": len(chunk.entries) - skipped.total(),
            "skipped": dict(skipped),
            "seen": sum(map(len, found)),
            "not sharp": left_out["not sharp"],
            AFTER_NULL_MOVE: left_out[AFTER_NULL_MOVE],
            "train": len(ordered[0]),
            "index": {
                split: positions.hashes()[::BLOCK_POSITIONS].tolist()
                for split, positions in zip(SPLITS, ordered, strict=True)
            },
        }
        self.folder.write_shard(self.unit_name(unit), ordered, notes)

    def _from_entries(self, entries: list[Entry], skipped: Counter[str], left_out: Counter[str]) -> list[Positions]:
        splits: list[list[Positions]] = [[] for _ in SPLITS]
        for entry in entries:
            self.stop_if_abandoned()
            try:
                positions, held_out, not_sharp, after_null_move = self.extractor(entry, self.job)
                left_out.update({"not sharp": not_sharp, AFTER_NULL_MOVE: after_null_move})
                splits[held_out].append(positions)
            except UnusableGameError as reason:
                skipped[str(reason)] += 1
        return list(map(Positions.concatenate, splits))

    def _from_bag(self, source: Source, start: int, stop: int) -> list[Positions]:
        bag, parts = open_bag(source), []
        for first in range(start, stop, _BAG_READ):
            self.stop_if_abandoned()
            parts.append(bag.read(first, min(first + _BAG_READ, stop)))
        records = Positions.concatenate(parts)
        # Records name no game, so the position decides. Scrambled again, or all would fall in the first bucket.
        held_out = scramble(identity_hashes(records.boards)) < TEST_SHARE * 2**64
        return [records.take(np.flatnonzero(held_out == wanted)) for wanted in (False, True)]


def in_hash_range(shard: Shard, low: int, high: int) -> Iterator[tuple[Split, Positions]]:
    """Each split's positions in an extracted unit whose hashes lie from `low` through `high`."""
    notes = shard.summary.notes
    bounds = (0, notes["train"], shard.summary.positions)
    for split, offset, end in zip(SPLITS, bounds, bounds[1:], strict=False):
        index = np.array(notes["index"][split], np.uint64)
        first = max(int(np.searchsorted(index, np.uint64(low))) - 1, 0)
        last = int(np.searchsorted(index, np.uint64(high), "right"))
        near = shard.read(offset + first * BLOCK_POSITIONS, min(offset + last * BLOCK_POSITIONS, end))
        hashes = near.hashes()
        yield split, near.take(np.flatnonzero((hashes >= low) & (hashes <= high)))
