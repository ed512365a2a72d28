"""What a job is asked to do. Together with the engine's version, this decides every record."""

from typing import Any, Literal

import msgspec

from oneply.board.tokens import SEQUENCE_TOKENS
from oneply.core.settings import Settings
from oneply.datasets.dataset import Bookmarks, Kind
from oneply.datasets.filters import Filters
from oneply.engines.stockfish import Search

LabelPreset = Literal["fast", "light", "tactical", "standard", "deep", "paper"]
SourceKind = Literal["pgn", "positions", "puzzles", "evaluations", "bag", "labels"]  # "pgn" is games in any form.
LABELLED = ("bag", "labels")

Teacher = dict[str, Any]  # A player that labels in place of Stockfish's search, or a student, as it describes itself.

LABEL_PRESETS: dict[LabelPreset, Search] = {
    "fast": Search(depth=1),
    "light": Search(depth=1, best_depth=7, best_moves=1),
    "tactical": Search(depth=1, best_depth=9, best_moves=1, best_nodes=5200),
    "standard": Search(depth=6, best_depth=9, best_moves=1, best_nodes=5000),
    "deep": Search(depth=9),
    "paper": Search(seconds_a_move=0.05),
}
MEAN_MOVES = 31
_NODES_A_SECOND, _FASTEST_MODEL_SECONDS, _TEACHER_FLOPS = 1e6, 0.003, 1e12


def expected_seconds(source: Search | Teacher) -> float:
    """A position's rough cost. It is a formula and not a timing, so that units are the same on any machine."""
    if not isinstance(source, Search):
        return _teacher_seconds(source)
    if not source.depth:
        return MEAN_MOVES * (source.seconds_a_move or 0)
    second_search = 0.00005 * 2**source.best_depth * (source.best_moves / 3) if source.best_depth else 0
    return 0.001 + 0.0004 * 2**source.depth + second_search


def _teacher_seconds(teacher: Teacher) -> float:
    if model := teacher.get("model"):
        tokens = model["squares"] if model["attention"] == "shared" else MEAN_MOVES * SEQUENCE_TOKENS
        flops = 32 * model["layers"] * model["width"] ** 2 * tokens
        return max(flops / _TEACHER_FLOPS, _FASTEST_MODEL_SECONDS) * max(teacher["search"], 1)
    if "weights_sha256" in teacher:  # An ONNX file that does not say its size.
        return _FASTEST_MODEL_SECONDS * max(teacher["search"], 1)
    if depth := teacher.get("depth"):
        return expected_seconds(Search(depth=depth))
    seconds = teacher.get("each") or teacher.get("time") or teacher.get("nodes", 50_000) / _NODES_A_SECOND
    return MEAN_MOVES * (0.001 + seconds)


class Source(Settings, frozen=True):
    location: str
    kind: SourceKind
    size: int | None  # In bytes; unknown for a URL.


class Job(Settings, frozen=True):
    format_version: int
    sources: tuple[Source, ...]
    search: Search | None  # None when the sources bring their own labels, or a teacher or people's moves give them.
    filters: Filters
    max_games: int | None
    exclude: tuple[str, ...]  # The files whose positions are kept out, as they were when the job began.
    kind: Kind = "action_values"
    sharp: bool = False  # Whether to keep, of a game, only the positions where a tactic is likely.
    syzygy: str | None = None  # A folder of tables, at the same path on every worker.
    contents: dict[str, str] = msgspec.field(default_factory=dict)  # The SHA-256 of each local file that it reads.
    labels: LabelPreset | None = None  # The preset that `search` came from.
    teacher: Teacher | None = None  # In place of `search`.
    positions: int | None = None  # About how many to choose, in place of all: see `oneply.data_gen.selection`.
    student: Teacher | None = None  # Some of them are from its own games.
    start: Bookmarks = msgspec.field(default_factory=dict)  # Where an earlier job stopped choosing.

    @property
    def label_source(self) -> Search | Teacher | None:
        return self.teacher or self.search

    def continuing(self, begun: "Job") -> "Job":
        """With the labels of the job that was begun, if asked for alike. Presets change, and models gain settings."""
        job = self
        if (self.labels and self.labels == begun.labels) or self.search == begun.search:
            job = msgspec.structs.replace(job, search=begun.search, labels=begun.labels)
        if self.teacher and begun.teacher and "model" in self.teacher.keys() & begun.teacher.keys():
            job = msgspec.structs.replace(job, teacher=self.teacher | {"model": begun.teacher["model"]})
        return job

    @property
    def brings_labels(self) -> bool:
        return self.sources[0].kind in LABELLED
