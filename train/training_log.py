"""What a run writes as it goes: `metrics.jsonl`, TensorBoard events and a plot of the curves."""

import contextlib
import json
import math
import time
from collections.abc import Callable

import msgspec
from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.record_writer import directory_check

from oneply.core.errors import log
from oneply.storage.places import Place, exists, is_local, writing
from oneply.train.curves import draw_curves

METRICS = "metrics.jsonl"
CURVES = "curves.png"
_PLOTTED = ("loss", "held_out/action_accuracy", "held_out/mean_absolute_error", "action_values_per_second")
_SECONDS_BETWEEN_WRITES, _SECONDS_BETWEEN_UPLOADS = 5, 300

Callback = Callable[[int, dict[str, float]], object]  # Is given each row's step and figures.


def read_rows(run: Place) -> list[dict]:
    path = run / METRICS
    rows, lines = [], path.read_bytes().splitlines() if exists(path) else []
    for line in filter(bytes.strip, lines):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            rows.append((row := json.loads(line)) | {"step": int(row["step"])})
    if lost := sum(map(bool, map(bytes.strip, lines))) - len(rows):
        log.warning("%s is cut off or damaged. Going on without %d of its lines.", path, lost)
    return rows


class TrainingLog:
    """The log is rewritten whole, since an object store cannot append."""

    def __init__(self, run: Place, first_step: int, callback: Callback | None) -> None:
        self._run, self._callback = run, callback
        self._rows = [row for row in read_rows(run) if row["step"] <= first_step]  # Later ones are redone.
        # Not a SummaryWriter, whose thread dies on a full disk and leaves the caller waiting.
        directory_check(str(run / "tensorboard"))
        self._board = EventsWriter(str(run / "tensorboard" / "events"))
        restart = SessionLog(status=SessionLog.START)  # Makes TensorBoard drop the steps that are redone.
        self._board.write_event(Event(wall_time=time.time(), step=first_step + 1, session_log=restart))
        self._pause = _SECONDS_BETWEEN_WRITES if is_local(run) else _SECONDS_BETWEEN_UPLOADS
        self._written = -math.inf

    def add(self, step: int, figures: dict[str, float]) -> None:
        self._rows.append({"step": step} | figures)
        for name, value in figures.items():
            self._board.write_event(Event(wall_time=time.time(), step=step, summary=summary.scalar(name, value)))
        if time.monotonic() - self._written >= self._pause + len(self._rows) / 1000:
            self._write_log()
        if self._callback:
            self._callback(step, dict(figures))

    def _write_log(self) -> None:
        with writing(self._run / METRICS) as file:
            file.write(msgspec.json.Encoder().encode_lines(self._rows))
        self._board.flush()
        self._written = time.monotonic()

    def flush(self) -> None:
        self._write_log()
        draw_curves({"": self._rows}, _PLOTTED, self._run / CURVES)

    def close(self) -> None:
        self._board.close()
