"""Timing a teacher on a worker, so that a unit of labelling fits a cluster's time limit however slow the teacher is."""

import contextlib
import dataclasses
import time

from oneply.data_gen.job import Teacher
from oneply.data_gen.label import bucket_rows
from oneply.data_gen.stage import Stage
from oneply.data_gen.teacher import PlayerLabeller
from oneply.data_gen.units import UNIT_SECONDS, UnitLayout

_MOST_POSITIONS, _ENOUGH_SECONDS = 16, 2


@dataclasses.dataclass
class TimeTeacher(Stage):
    """Its one file stays until the job ends, so a job that continues has the same units."""

    title = "Timing the teacher"
    subfolder = "speed"

    layout: UnitLayout
    teacher: Teacher

    @property
    def units(self) -> range:
        return range(1)

    @property
    def needs_engine(self) -> bool:
        return True

    def run(self, unit: int) -> None:
        boards = bucket_rows(self, self.layout, unit).boards[:_MOST_POSITIONS]
        timings: list[float] = []
        with contextlib.closing(PlayerLabeller(self.teacher, None)) as labeller:
            for index in range(len(boards)):
                started = time.monotonic()
                labeller.label(boards[index : index + 1], self.stop_if_abandoned)
                timings.append(time.monotonic() - started)
                if sum(timings[1:]) > _ENOUGH_SECONDS or timings[0] > UNIT_SECONDS:
                    break
        warm = timings[1:] or timings  # The first includes loading and compiling.
        self.folder.write(self.unit_name(unit), str(sum(warm) / len(warm)).encode())

    def seconds_a_position(self) -> float:
        return float(self.folder.read(self.unit_name(0)))
