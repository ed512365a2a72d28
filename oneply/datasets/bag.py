"""ChessBench's `.bag` files: records end to end, then each record's end offset as a little-endian int64.

    action value         length, FEN, length, move, win probability
    state value          length, FEN, win probability
    behavioural cloning  length, FEN, move

A length is a varint, which is one byte for any FEN, and a probability is a big-endian double.
"""

import itertools
import re
import shutil
import struct
import tempfile
from collections.abc import Iterable
from typing import IO, Literal, NamedTuple

import chess
import numpy as np

from oneply.board.tokens import ACTION_IDS, encode_fens, encode_moves
from oneply.board.values import to_scores
from oneply.core.errors import OneplyError
from oneply.datasets.positions import Positions
from oneply.storage.hub import for_many_reads
from oneply.storage.places import open_stored

Target = Literal["action_value", "state_value", "behavioral_cloning"]

_PROBABILITY = struct.Struct(">d")
_OFFSET = struct.Struct("<q")
_SHARD_SET = re.compile(r"(.*)@(\d{1,5})([^/]*\.bag)", re.IGNORECASE)


class BagRecord(NamedTuple):
    fen: str
    move: str | None
    win_probability: float | None


def is_bag(location: str) -> bool:
    return location.lower().endswith(".bag")


def bag_paths(location: str) -> list[str]:
    """The files that `location` stands for.

    >>> bag_paths("moves@2_data.bag")
    ['moves-00000-of-00002_data.bag', 'moves-00001-of-00002_data.bag']
    """
    if not (match := _SHARD_SET.fullmatch(location)):
        return [location]
    return [f"{match[1]}-{index:05}-of-{int(match[2]):05}{match[3]}" for index in range(int(match[2]))]


class BagFile:
    """Reads ranges of records without loading the index."""

    def __init__(self, path: str) -> None:
        self.path = path
        with open_stored(path) as file:
            file.seek(0, 2)
            size = file.tell()
            file.seek(max(size - _OFFSET.size, 0))
            self._index_start = int.from_bytes(file.read(_OFFSET.size), "little")
        self._count, excess = divmod(size - self._index_start, _OFFSET.size)
        if excess or (size and not 0 < self._index_start < size):
            raise self._damaged("it does not end with an index")
        first = self.records(0, 1)[0] if self._count else BagRecord("", "", 0)
        self.target: Target = (
            "state_value"
            if first.move is None
            else "behavioral_cloning"
            if first.win_probability is None
            else "action_value"
        )

    def __len__(self) -> int:
        return self._count

    def records(self, start: int, stop: int) -> list[BagRecord]:
        stop = min(stop, self._count)
        try:
            with open_stored(for_many_reads(self.path)) as file:
                file.seek(self._index_start + max(start - 1, 0) * _OFFSET.size)
                ends = np.frombuffer(file.read((stop - max(start - 1, 0)) * _OFFSET.size), "<i8")
                bounds = ends if start else np.concatenate([[0], ends])
                if bounds[0] < 0 or bounds[-1] > self._index_start or (np.diff(bounds) <= 0).any():
                    raise ValueError("its index is out of order")
                file.seek(int(bounds[0]))
                content = file.read(int(bounds[-1] - bounds[0]))
            return [_decode(content[begin:end]) for begin, end in itertools.pairwise((bounds - bounds[0]).tolist())]
        except (ValueError, IndexError) as error:
            raise self._damaged(error) from None

    def read(self, start: int, stop: int) -> Positions:
        """One position a record.

        A state value is the score of one placeholder move. A cloned move scores 1, and the other legal moves 0.
        """
        fens, moves, probabilities = zip(*self.records(start, stop), strict=True)
        try:
            boards = encode_fens(fens)
            actions = np.array([ACTION_IDS[move] if move else 0 for move in moves], np.int16)
            if self.target != "behavioral_cloning":
                values = np.array(probabilities, np.float64)
                if not ((values >= 0) & (values <= 1)).all():
                    raise ValueError("a win probability lies outside 0 to 1")
                return Positions(boards, np.ones(len(boards), np.uint8), actions, to_scores(values))
            legal = [encode_moves(chess.Board(fen).legal_moves) for fen in fens]
        except (ValueError, KeyError) as error:
            raise self._damaged(error) from None
        counts, all_actions = np.array(list(map(len, legal)), np.uint8), np.concatenate(legal)
        chosen = all_actions == np.repeat(actions, counts)
        if chosen.sum() != len(boards):
            raise self._damaged("a move is not legal")
        return Positions(boards, counts, all_actions, chosen.astype(np.int16))

    def _damaged(self, reason: object) -> OneplyError:
        return OneplyError(f"{self.path} is cut off or is not a ChessBench .bag file ({reason}). Fetch it again.")


def _decode(record: bytes) -> BagRecord:
    fen_end = 1 + record[0]
    fen, rest = record[1:fen_end].decode(), len(record) - fen_end
    if rest in (4, 5):
        return BagRecord(fen, record[fen_end:].decode(), None)
    if rest not in (8, 13, 14):
        raise ValueError("a record is of no known kind")
    move = record[fen_end + 1 : -8].decode() or None
    return BagRecord(fen, move, _PROBABILITY.unpack_from(record, len(record) - 8)[0])


def _encode(record: BagRecord) -> bytes:
    fen, move = record.fen.encode(), (record.move or "").encode()
    if record.win_probability is None:
        return bytes([len(fen)]) + fen + move
    return (
        bytes([len(fen)])
        + fen
        + (bytes([len(move)]) + move if move else b"")
        + _PROBABILITY.pack(record.win_probability)
    )


def write_bag(file: IO[bytes], records: Iterable[BagRecord]) -> None:
    with tempfile.TemporaryFile() as index:
        end = 0
        for content in map(_encode, records):
            file.write(content)
            end += len(content)
            index.write(_OFFSET.pack(end))
        index.seek(0)
        shutil.copyfileobj(index, file)
