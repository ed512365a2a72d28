"""Stage 4: label the distinct positions, a few minutes' worth at a time."""

import dataclasses
import functools

import numpy as np

from oneply.board.tokens import ACTIONS, decode_fen
from oneply.data_gen.deduplicate import Deduplicate
from oneply.data_gen.job import Teacher
from oneply.data_gen.labeller import Known, Labeller
from oneply.data_gen.stage import Stage
from oneply.data_gen.teacher import labeller_for
from oneply.data_gen.units import UnitLayout
from oneply.datasets.evaluations import Listed, capped_scores
from oneply.datasets.positions import Positions
from oneply.engines.stockfish import Search


@dataclasses.dataclass
class Label(Stage):
    title = "Labelling"
    subfolder = "labels"

    layout: UnitLayout
    source: Search | Teacher
    stockfish: str | None
    engine: str
    syzygy: str | None

    @property
    def units(self) -> range:
        return range(self.layout.units)

    @property
    def needs_engine(self) -> bool:
        return True

    @functools.cached_property
    def _labeller(self) -> Labeller:
        return labeller_for(self.source, self.stockfish, self.engine, self.syzygy)

    def run(self, unit: int) -> None:
        rows = bucket_rows(self, self.layout, unit)
        labelled, failed = self._labeller.label(rows.boards, self.stop_if_abandoned, _known_scores(rows))
        self.folder.write_shard(self.unit_name(unit), [labelled], {"failed": failed})

    def close(self) -> None:
        self._labeller.close()


def _known_scores(rows: Positions) -> Known:
    """Those that came with the input. A position may have had several searches, and only here are they together."""
    known = {}
    for index in np.flatnonzero(rows.counts).tolist():
        assert rows.depths is not None
        columns = (column[rows.moves_of(index)].tolist() for column in (rows.actions, rows.scores, rows.depths))
        listed = {ACTIONS[action]: Listed(score, depth) for action, score, depth in zip(*columns, strict=True)}
        known[decode_fen(rows.boards[index])] = capped_scores(listed)
    return known


def bucket_rows(stage: Stage, layout: UnitLayout, unit: int) -> Positions:
    """The distinct positions that one unit labels."""
    span = layout.rows(unit)
    with stage.folder.shard(Deduplicate.unit_name(span.bucket)) as bucket:
        return bucket.read(span.start, span.stop)
