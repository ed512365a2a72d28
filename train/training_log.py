"""What a run writes as it goes: `metrics.jsonl`, TensorBoard events and a plot of the curves."""

import contextlib
import json
import math
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog

from oneply.core.errors import log
from oneply.storage.places import Place, exists, is_local, writing
from oneply.train.curves import draw_curves

METRICS = "metrics.jsonl"
CURVES = "curves.png"
_TENSORBOARD = "tensorboard"
_SECONDS_A_NAME = 1  # Google Cloud Storage allows no more writes to one.
_PLOTTED = (
    "loss",
    "held_out/action_accuracy",
    "held_out/mean_absolute_error",
    "held_out/largest_attention_logit",
    "action_values_per_second",
)
_SECONDS_BETWEEN_WRITES, _SECONDS_BETWEEN_UPLOADS = 5, 300

Callback = Callable[[int, dict[str, float]], object]  # Is given each row's step and figures.


def read_rows(run: Place) -> list[dict]:
    path = run / METRICS
    rows, lines = [], path.read_bytes().splitlines() if exists(path) else []
    for line in filter(bytes.strip, lines):
        with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
            rows.append((row := json.loads(line)) | {"step": int(row["step"])})
    if lost := sum(map(bool, map(bytes.strip, lines))) - len(rows):
        log.warning("%s is cut off or damaged. Going on without %d of its lines.", path, lost)
    return rows


def median_rates(run: Place) -> dict[str, float | None]:
    rows = [row for row in read_rows(run) if "utilisation" in row]
    names = ("utilisation", "action_values_per_second")
    return {name: statistics.median(row[name] for row in rows) if rows else None for name in names}


class TrainingLog:
    """The log is rewritten whole, since an object store cannot append."""

    def __init__(self, run: Place, first_step: int, callback: Callback | None) -> None:
        self._run, self._callback = run, callback
        self._rows = [row for row in read_rows(run) if row["step"] <= first_step]  # Later ones are redone.
        # tensorboardX's own uploads need a Google project, and repeat too fast for a store. So they are made here.
        self._staging = None if is_local(run) else tempfile.TemporaryDirectory()
        self._events = Path(self._staging.name) if self._staging else run / _TENSORBOARD
        self._events.mkdir(exist_ok=True)
        # Not a SummaryWriter, whose thread dies on a full disk and leaves the caller waiting.
        self._board = EventsWriter(str(self._events / "events"))
        restart = SessionLog(status=SessionLog.START)  # Makes TensorBoard drop the steps that are redone.
        self._board.write_event(Event(wall_time=time.time(), step=first_step + 1, session_log=restart))
        self._pause = _SECONDS_BETWEEN_WRITES if is_local(run) else _SECONDS_BETWEEN_UPLOADS
        self._written = -math.inf
        self._written_rows = self._drawn_rows = -1

    def add(self, step: int, figures: dict[str, float]) -> None:
        self._rows.append({"step": step} | figures)
        for name, value in figures.items():
            self._board.write_event(Event(wall_time=time.time(), step=step, summary=summary.scalar(name, value)))
        if time.monotonic() - self._written >= self._pause + len(self._rows) / 1000:
            self._write_log()
        if self._callback:
            self._callback(step, dict(figures))

    def _write_log(self) -> None:
        if self._written_rows == len(self._rows):
            return
        if self._staging:
            time.sleep(max(self._written + _SECONDS_A_NAME - time.monotonic(), 0))
        with writing(self._run / METRICS) as file:
            file.write(msgspec.json.Encoder().encode_lines(self._rows))
        self._board.flush()
        for events in self._events.iterdir() if self._staging else ():
            with writing(self._run / _TENSORBOARD / events.name) as file:
                file.write(events.read_bytes())
        self._written, self._written_rows = time.monotonic(), len(self._rows)

    def flush(self) -> None:
        self._write_log()
        if self._drawn_rows != len(self._rows):
            draw_curves({"": [self._rows]}, _PLOTTED, self._run / CURVES, replace=True)
            self._written, self._drawn_rows = time.monotonic(), len(self._rows)

    def close(self) -> None:
        self._board.close()
        if self._staging:
            self._staging.cleanup()
