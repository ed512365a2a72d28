"""What each labelling process does: choose positions, ask the student about them, and have Stockfish label them."""

import contextlib
import dataclasses
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from oneply.board.tokens import Boards
from oneply.data_gen.sources import Entry
from oneply.datasets.exclusions import Exclusions
from oneply.distil.processes import Call
from oneply.distil.sampler import mixed_samples
from oneply.distil.samples import Kind
from oneply.distil.teacher import Teacher, TeacherSettings
from oneply.model.config import Dtype, ModelConfig
from oneply.model.scorer import Prediction, Scorer
from oneply.play.network_player import NetworkOptions, NetworkPlayer


@dataclasses.dataclass(frozen=True)
class Student:
    config: ModelConfig
    dtype: Dtype
    weights: dict[str, np.ndarray] | None  # None if the driver runs the network, on its accelerator.

    def player(self, call: Call) -> NetworkPlayer:
        options = NetworkOptions(rules="paper", dtype=self.dtype)
        if self.weights is None:
            return NetworkPlayer("student", _DriversModel(self.config, call), options)
        from oneply.model.model import Model  # JAX takes seconds to import.

        model = Model(self.config, self.weights)
        model.warm_up(dtype=self.dtype)
        return NetworkPlayer("student", model, options)


@dataclasses.dataclass(frozen=True)
class Worker:
    inputs: Sequence[Kind]
    teacher: TeacherSettings
    student: Student | None
    exclusions: Exclusions
    seed: str

    def __call__(self, call: Call) -> None:
        def entries(kind: Kind) -> Iterator[tuple[Entry, int]]:
            while True:
                yield call("next_entry", kind)

        student = self.student.player(call) if self.student else None
        inputs = {kind: entries(kind) for kind in self.inputs}
        skipped = Counter[str]()
        samples = mixed_samples(inputs, self.teacher.tables, student, random.Random(self.seed), skipped)
        with contextlib.closing(Teacher(self.teacher)) as teacher:
            call("begin")
            for positions, counts in teacher.teach(student, samples, self.exclusions):
                if not call("deliver", positions, counts, skipped):
                    return
                skipped.clear()


class _DriversModel(Scorer):
    def __init__(self, config: ModelConfig, call: Call) -> None:
        self.config, self.provenance, self.seconds, self._call = config, {}, 0.0, call

    @property
    def sha256(self) -> str:
        return self._call("student_property", "sha256")

    @property
    def batch_size(self) -> int:
        return self._call("student_property", "batch_size")

    def launch(
        self,
        boards: Boards,
        actions: Sequence[np.ndarray],
        context: np.ndarray | None,
        dtype: Dtype,
        *,
        distributions: bool,
    ) -> Callable[[], list[Prediction]]:
        return lambda: self._call("predict", boards, actions, dtype)

    def warm_up(self, *, batches: bool = True, dtype: Dtype = "float32") -> None:
        """The driver compiles as it goes."""
