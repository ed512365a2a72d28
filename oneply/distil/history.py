"""What a model file remembers of its rounds. It is all that another machine needs to go on."""

import msgspec

from oneply.core.settings import convert_stored
from oneply.datasets.dataset import Bookmarks, Data
from oneply.model.model import Model

KEY = "distil"


class GivenData(msgspec.Struct, frozen=True):
    """A dataset of `--labelled`."""

    engine: str
    positions: int
    labels: str | None

    @classmethod
    def of(cls, data: Data) -> "GivenData":
        return cls(data.manifest.engine if data.manifest else "unknown", data.count("train"), data.label_preset())


class RoundRecord(msgspec.Struct, frozen=True):
    round: int
    engine: str
    positions: dict[str, int]  # Newly labelled, by where they came from.
    skipped: dict[str, int]  # Games, puzzles or lines of the input, by reason.
    samples: int  # Trained on.
    minutes: float
    parameters: int
    loss: float
    regret: float | None  # On positions of held-out games.
    puzzle_moves: float | None  # The share of held-out puzzles' moves that it finds.
    training: dict[str, float | bool | None] = {}  # The report of `train`, with its median speed and utilisation.
    labels: str | None = None  # The preset.
    given: list[GivenData] = []
    held_out: str | None = None  # A fingerprint of the positions and labels that it was scored on.


class History(msgspec.Struct):
    rounds: list[RoundRecord] = []
    read: Bookmarks = {}
    datasets: list[str] = []  # The fingerprints of the `--labelled` ones that it has been trained on.
    was_trained: bool = False  # Before its first round.
    inherited: int = 0  # How many of the rounds are those of the model that it started from.
    held_out_positions: int | None = None  # That were asked for, of each kind.
    total_minutes_reached: float = 0  # By the last call with `total_minutes`, which may have ended a little early.

    @property
    def own_rounds(self) -> list[RoundRecord]:
        return self.rounds[self.inherited :]

    def minutes_left_of(self, total: float) -> float:
        if total <= self.total_minutes_reached:
            return 0
        return max(total - sum(each.minutes for each in self.own_rounds), 0)


def history_of(model: Model, where: object) -> History:
    return convert_stored(model.provenance.get(KEY, {}), History, where=where)
