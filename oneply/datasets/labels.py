"""Labels from outside: a table's rows, checked against the rules of chess and turned into positions."""

import dataclasses
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from oneply.board.fen import PLAIN_DASHES, Chess960Error, parse_fen
from oneply.board.pgn import UnusableGameError, plain_san
from oneply.board.tokens import ACTION_IDS, Snapshot, encode_moves, encode_snapshots, identity_hashes, snapshot
from oneply.board.values import UNKNOWN_MATE_DISTANCE, centipawn_score, mate_score, to_scores, win_probability
from oneply.core.errors import OneplyError, log
from oneply.core.progress import progress
from oneply.core.wording import list_reasons
from oneply.datasets.cells import is_missing, read_whole_number
from oneply.datasets.dataset import SPLITS, Split
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.label_rows import LabelRow, is_parquet, read_label_rows
from oneply.datasets.positions import Positions
from oneply.storage.places import Location

MAX_ACTION_VALUES = 20_000_000  # That are regrouped in memory. ChessBench's test file has under two million.
_ROWS_AT_ONCE = 4096
_LIST_ENTRY = re.compile(r"""[^\s,;'"\[\]]+""")
_ROUNDING = 0.0051  # A spreadsheet may have rounded a probability to two places.


class ImportedPositions(NamedTuple):
    """Adjacent rows of one position are joined. It may come again, here or later: see `Positions.regrouped`."""

    positions: Positions
    split: Split | None  # The one that its rows name.


@dataclasses.dataclass
class BadRows:
    counts: Counter[str] = dataclasses.field(default_factory=Counter)  # By reason.
    first: str = ""  # The first one's number and fault.

    def add(self, row: LabelRow, error: UnusableGameError) -> None:
        self.counts[str(error)] += 1
        self.first = self.first or f"{row.number} ({error.detail})"


def read_labels(location: Location, bad_rows: BadRows) -> Iterator[ImportedPositions]:
    """Streams a CSV or Parquet file, in its order."""
    require_labels(location)
    rows = read_label_rows(location)
    while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        yield from parse_labels(batch, bad_rows)


def load_test_labels(location: Location) -> tuple[Positions, dict[str, int]]:
    """The rows marked `test`, or else the unmarked ones, joined by FEN in the file's order; and the others by reason.

    A position that any row marks `train` is left out.
    """
    bad_rows, sizes, trained = BadRows(), Counter[Split | None](), list[np.ndarray]()
    kept: dict[Split | None, list[Positions]] = {"test": [], None: []}
    with progress("Reading labels", None) as bar:
        for positions, split in read_labels(location, bad_rows):
            sizes[split] += len(positions.actions)
            if split == "train":
                trained.append(identity_hashes(positions.boards))
            elif sizes[split] <= MAX_ACTION_VALUES:
                kept[split].append(positions)
            bar.advance(len(positions.actions))
    wanted: Split | None = "test" if sizes["test"] else None
    if sizes[wanted] > MAX_ACTION_VALUES:
        raise OneplyError(f"{location} has over {MAX_ACTION_VALUES:,} labels. Regroup it with `oneply generate` first.")
    rows = Positions.concatenate(kept[wanted])
    rows = rows.take(np.flatnonzero(~Exclusions().including(trained).holds(rows.boards)))
    if not len(rows):
        raise OneplyError(f"Every position of {location} is marked `train`. Score a player on test positions.")
    positions = rows.joined()
    left_out = {
        "repeated move": len(rows.actions) - len(positions.actions),
        "not for testing": sizes.total() - len(rows.actions),
    }
    counts = +(bad_rows.counts + Counter(left_out))
    if counts:
        first = f" The first is {name_first(location, bad_rows)}." if bad_rows.first else ""
        log.warning("Rows skipped in %s (%s).%s", location, list_reasons(counts), first)
    return positions, dict(counts)


def require_labels(location: Location) -> None:
    """Refuses a file whose first rows are mostly bad. The rest, such as percentages below 1, only look right."""
    rows, bad_rows = list(itertools.islice(read_label_rows(location), 200)), BadRows()
    parse_labels(rows, bad_rows)
    if not rows:
        raise OneplyError(f"{location} has a header and no rows. Is it the right file?")
    if 2 * (bad_rows.counts.total() - bad_rows.counts["repeated move"]) > len(rows):
        raise OneplyError(
            f"Most rows of {location} cannot be used, such as {name_first(location, bad_rows)}.\nEach needs a `fen`, "
            "a legal `move`, and the mover's `win_probability` from 0 to 1, `centipawns` or `mate`."
        )


def name_first(location: Location, bad_rows: BadRows) -> str:
    return f"{'row' if is_parquet(location) else 'line'} {bad_rows.first}"


def parse_labels(rows: Iterable[LabelRow], bad_rows: BadRows) -> list[ImportedPositions]:
    """One entry for each split that the usable rows name."""
    found: dict[Split | None, list[tuple[Snapshot, dict[int, int]]]] = {}
    for (fen, split), group in itertools.groupby(rows, lambda row: (row.fen, row.split.lower())):
        position, scores = None, dict[int, int]()
        for row in group:
            try:
                if row.surplus:  # As when a decimal comma has split a number in two.
                    raise UnusableGameError("too many cells", "for the header")
                position = position or _Position(fen, split)
                scores |= position.scores(row, scores)
            except UnusableGameError as error:
                bad_rows.add(row, error)
        if position and scores:
            found.setdefault(position.split, []).append((snapshot(position.board), scores))
    return [ImportedPositions(_packed(positions), split) for split, positions in found.items()]


def _packed(positions: list[tuple[Snapshot, dict[int, int]]]) -> Positions:
    snapshots, scores = zip(*positions, strict=True)
    pairs = np.array([pair for each in scores for pair in sorted(each.items())], np.int16)
    return Positions(encode_snapshots(snapshots), np.array(list(map(len, scores)), np.uint8), *pairs.T.copy())


class _Position:
    def __init__(self, fen: str, split: str) -> None:
        self.split = next((each for each in SPLITS if each == split), None)
        if not self.split and not is_missing(split):
            raise UnusableGameError("unknown split", f"{split[:20]!r}, which is neither train nor test")
        try:
            self.board = parse_fen(fen)
        except Chess960Error:
            raise UnusableGameError("variant") from None
        except OneplyError:
            raise UnusableGameError("illegal position", repr(fen[:100])) from None
        self._legal = set(encode_moves(self.board.legal_moves).tolist())  # Far quicker than parsing each move.

    def scores(self, row: LabelRow, known: dict[int, int]) -> dict[int, int]:
        """By action."""
        cells = [row.move, row.win_probability, row.centipawns, row.mate]
        columns = [[cell] for cell in cells]
        if row.move.startswith("["):
            moves, *values = map(_LIST_ENTRY.findall, cells)
            columns = [moves, *(each or [""] * len(moves) for each in values)]
            if not moves or any(len(each) != len(moves) for each in columns):
                raise UnusableGameError("uneven lists", "of moves and values")
        actions = list(map(self._action, columns[0]))
        scores = dict(zip(actions, map(_score, *columns[1:]), strict=True))
        if len(scores) < len(actions) or not scores.keys().isdisjoint(known):
            raise UnusableGameError("repeated move", repr(row.move[:20]))
        return scores

    def _action(self, text: str) -> int:
        if ACTION_IDS.get(text) in self._legal:
            return ACTION_IDS[text]
        try:
            is_uci = text.lower() in ACTION_IDS
            move = self.board.parse_uci(text.lower()) if is_uci else self.board.parse_san(plain_san(text))
            return ACTION_IDS[move.uci()]
        except (ValueError, KeyError):
            raise UnusableGameError("illegal move", repr(text[:20])) from None


@functools.lru_cache(2**16)
def _score(*cells: str) -> int:
    """From a win probability, centipawns and a mate's distance. The last that is given is the most exact."""
    chance, centipawns, mate = ("" if is_missing(cell) else cell.translate(PLAIN_DASHES) for cell in cells)
    try:
        probability = _probability(chance) if chance else None
        score = _exact_score(centipawns, mate)
    except ValueError:
        raise UnusableGameError("bad value", repr(" ".join(filter(None, cells))[:40])) from None
    if score is None:
        if probability is None:
            raise UnusableGameError("no value")
        return int(to_scores(np.array(probability)))
    if probability is not None and abs(win_probability(np.array(score)) - probability) > _ROUNDING:
        # One of them was edited, or is from White's side.
        raise UnusableGameError("conflicting values", f"{chance[:20]} and {(mate or centipawns)[:20]}")
    return score


def _probability(text: str) -> float:
    number = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    if not 0 <= number <= 1:
        raise ValueError(text)
    return number


def _exact_score(centipawns: str, mate: str) -> int | None:
    if moves := read_whole_number(mate):  # Some write 0 for no mate.
        if abs(moves) > UNKNOWN_MATE_DISTANCE:
            raise ValueError(mate)
        return mate_score(moves)
    whole = read_whole_number(centipawns)
    return None if whole is None else centipawn_score(whole)
