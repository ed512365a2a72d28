"""Labelled data as Parquet, with a row for each action value, written one block at a time."""

from typing import IO

import numpy as np
import pyarrow
import pyarrow.parquet

from oneply.board.tokens import ACTIONS, decode_fen
from oneply.board.values import MATE, MAX_CENTIPAWNS, UNKNOWN_MATE_DISTANCE, to_bins, to_scores, win_probability
from oneply.datasets.bag import BagRecord
from oneply.datasets.dataset import Split
from oneply.datasets.positions import Positions

SCHEMA = pyarrow.schema(
    {
        "fen": pyarrow.string(),
        "move": pyarrow.string(),
        "win_probability": pyarrow.float64(),
        "bin": pyarrow.int16(),
        "centipawns": pyarrow.int16(),
        "mate": pyarrow.int16(),
        "split": pyarrow.string(),
    }
)


def open_writer(file: IO[bytes]) -> pyarrow.parquet.ParquetWriter:
    """Each table that it is given becomes a row group."""
    return pyarrow.parquet.ParquetWriter(file, SCHEMA, compression="zstd")


def table_of_positions(block: Positions, split: Split) -> pyarrow.Table:
    fens = pyarrow.array(list(map(decode_fen, block.boards))).take(np.repeat(np.arange(len(block)), block.counts))
    moves = pyarrow.array(ACTIONS).take(block.actions)
    return _table(fens, moves, win_probability(block.scores), block.scores, split)


def table_of_records(records: list[BagRecord]) -> pyarrow.Table:
    """A `.bag` has no splits, and may lack the moves or the values."""
    fens, moves, chances = map(list, zip(*records, strict=True))
    if chances[0] is None:
        return pyarrow.table([fens, moves, *[[None] * len(fens)] * 5], schema=SCHEMA)
    return _table(fens, moves, np.array(chances), to_scores(np.array(chances)), None)


def _table(fens: object, moves: object, chances: np.ndarray, scores: np.ndarray, split: Split | None) -> pyarrow.Table:
    is_mate, distance = np.abs(scores) > MAX_CENTIPAWNS, MATE - np.abs(scores)
    centipawns = pyarrow.array(scores, mask=is_mate)
    mate = pyarrow.array(np.sign(scores) * distance, mask=distance >= UNKNOWN_MATE_DISTANCE)
    splits = pyarrow.repeat(pyarrow.scalar(split, pyarrow.string()), len(scores))
    return pyarrow.table([fens, moves, chances, to_bins(chances), centipawns, mate, splits], schema=SCHEMA)
