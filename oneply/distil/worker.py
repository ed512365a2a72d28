"""What each labelling process does: choose positions, ask the student about them, and have Stockfish label them."""

import contextlib
import dataclasses
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np

from oneply.board.tokens import Boards
from oneply.data_gen.teacher import PlayerLabeller
from oneply.datasets.entries import Entry
from oneply.datasets.exclusions import Exclusions
from oneply.distil.processes import Call
from oneply.distil.sampler import mixed_samples
from oneply.distil.samples import Kind
from oneply.distil.teacher import Teacher, TeacherSettings
from oneply.engines.stockfish import Search
from oneply.model.config import Dtype, ModelConfig
from oneply.model.scorer import Prediction, Scorer
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.play.spec import model_player, parse_model_spec

Role = Literal["student", "teacher"]


@dataclasses.dataclass(frozen=True)
class Student:
    config: ModelConfig
    dtype: Dtype
    weights: dict[str, np.ndarray] | None  # None if the driver runs the network, on its accelerator.

    def player(self, call: Call) -> NetworkPlayer:
        options = NetworkOptions(rules="paper", dtype=self.dtype)
        if self.weights is None:
            return NetworkPlayer("student", _DriversModel("student", self.config, call), options)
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
    served_teacher: ModelConfig | None = None  # If the driver runs a teacher's network, on its accelerator.

    def __call__(self, call: Call) -> None:
        def entries(kind: Kind) -> Iterator[tuple[Entry, int]]:
            while True:
                yield call("next_entry", kind)

        student = self.student.player(call) if self.student else None
        inputs = {kind: entries(kind) for kind in self.inputs}
        skipped = Counter[str]()
        samples = mixed_samples(inputs, self.teacher.tables, student, random.Random(self.seed), skipped)
        with contextlib.closing(Teacher(self.teacher, self._served_labeller(call))) as teacher:
            call("begin")
            for positions, counts in teacher.teach(student, samples, self.exclusions):
                if not call("deliver", positions, counts, skipped):
                    return
                skipped.clear()

    def _served_labeller(self, call: Call) -> PlayerLabeller | None:
        if not self.served_teacher or isinstance(self.teacher.source, Search):
            return None
        model = _DriversModel("teacher", self.served_teacher, call)
        return PlayerLabeller(
            self.teacher.source, self.teacher.syzygy, lambda spec: model_player(spec, model, parse_model_spec(spec)[1])
        )


class _DriversModel(Scorer):
    def __init__(self, role: Role, config: ModelConfig, call: Call) -> None:
        self.config, self.provenance, self.excluded_sets, self.seconds = config, {}, {}, 0.0
        self._role, self._call = role, call

    @property
    def sha256(self) -> str:
        return self._call("model_property", self._role, "sha256")

    @property
    def batch_size(self) -> int:
        return self._call("model_property", self._role, "batch_size")

    def launch(
        self,
        boards: Boards,
        actions: Sequence[np.ndarray],
        context: np.ndarray | None,
        dtype: Dtype,
        *,
        distributions: bool,
    ) -> Callable[[], list[Prediction]]:
        return lambda: self._call("predict", self._role, boards, actions, dtype, distributions)

    def warm_up(self, *, batches: bool = True, dtype: Dtype = "float32") -> None:
        """The driver compiles as it goes."""
