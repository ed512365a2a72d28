"""Reading the labelled positions that players are measured on."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import chess
import numpy as np

from oneply.board.tokens import decode_fen, encode_moves
from oneply.core.errors import OneplyError
from oneply.datasets.dataset import Data, open_data
from oneply.datasets.label_rows import is_table
from oneply.datasets.labels import MAX_ACTION_VALUES, load_test_labels
from oneply.datasets.positions import Positions
from oneply.storage.files import chessbench_url
from oneply.storage.places import Location
from oneply.storage.web import download


class MeasuredPositions(NamedTuple):
    total: int
    read_blocks: Callable[[], Iterable[Positions]]
    bad_rows: dict[str, int]


def read_test_positions(location: Location) -> MeasuredPositions:
    if str(location) == "chessbench:test":
        location = download(chessbench_url("data/test/action_value_data.bag"), "test_action_value_data.bag")
    if is_table(location):
        positions, bad_rows = load_test_labels(location)
        return MeasuredPositions(len(positions), lambda: [positions], bad_rows)
    data = open_data(location)
    data.require_action_values("Scoring")
    if data.manifest:
        if not data.count("test"):
            raise OneplyError(f"{data.location} has no test positions. One game in fifty is held out: use more games.")
        return MeasuredPositions(data.count("test"), lambda: data.blocks("test"), {})
    positions = regrouped_bag(data)
    return MeasuredPositions(len(positions), lambda: [positions], {})


def regrouped_bag(data: Data) -> Positions:
    if data.target != "action_value":
        raise OneplyError(f"{data.location} holds {data.target} records. Metrics need action values.")
    if data.count() > MAX_ACTION_VALUES:
        raise OneplyError(
            f"{data.location} has over {MAX_ACTION_VALUES:,} records. Regroup it with `oneply generate` first."
        )
    return Positions.concatenate(list(data.blocks())).regrouped()


def with_all_moves(positions: Positions) -> Positions:
    """Those that can be measured on. Part of a ChessBench shard set has only some of each position's moves."""
    return positions.take(np.flatnonzero([is_complete(*each) for each in each_position([positions])]))


def each_position(blocks: Iterable[Positions]) -> Iterator[tuple[chess.Board, dict[int, int]]]:
    for block in blocks:
        for index, tokens in enumerate(block.boards):
            moves = block.moves_of(index)
            yield (
                chess.Board(decode_fen(tokens)),
                dict(zip(block.actions[moves].tolist(), block.scores[moves].tolist(), strict=True)),
            )


def is_complete(board: chess.Board, labels: dict[int, int]) -> bool:
    return labels.keys() == set(encode_moves(board.legal_moves).tolist())
