"""The positions on which every round's model is scored."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from oneply.board.pgn import RawGame, UnusableGameError
from oneply.board.tokens import Snapshot, decode_fen, encode_snapshots
from oneply.data_gen.extract import Extracted, positions_to_label
from oneply.data_gen.job import Job, Source
from oneply.data_gen.selection.taking import FILES_AT_ONCE
from oneply.data_gen.sources import read_entries
from oneply.datasets.entries import Entry, PuzzleRow
from oneply.datasets.entry_positions import entry_positions
from oneply.datasets.filters import Filters

_OPENING_PLIES = 16  # They stay free for training.
_STRIDE = 3


def held_out_fens(sources: Sequence[Source], count: int) -> list[str]:
    """Up to `count`, from the first held-out games or puzzles of each file in turn."""
    return list(map(decode_fen, encode_snapshots(list(itertools.islice(_held_out(sources), count)))))


def _held_out(sources: Sequence[Source]) -> Iterator[Snapshot]:
    for start in range(0, len(sources), FILES_AT_ONCE):
        files = [read_entries(source, Filters(), Counter()) for source in sources[start : start + FILES_AT_ONCE]]
        one_from_each_in_turn = itertools.chain.from_iterable(itertools.zip_longest(*files))
        for entry in filter(None, one_from_each_in_turn):
            with contextlib.suppress(UnusableGameError):  # The rounds' jobs count them.
                found = entry_positions(entry)
                yield from _to_score(entry, found.snapshots) if found.held_out else ()


def _to_score(entry: Entry, snapshots: list[Snapshot]) -> list[Snapshot]:
    if isinstance(entry, PuzzleRow):
        return snapshots[1::2]  # Where the solver moves.
    return snapshots[_OPENING_PLIES::_STRIDE] if isinstance(entry, RawGame) else snapshots


def into_test_split(entry: Entry, job: Job) -> Extracted:
    return positions_to_label(entry, job)._replace(held_out=True)
