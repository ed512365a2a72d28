"""What a run writes as it goes: `metrics.jsonl`, TensorBoard events and a plot of the curves."""

import contextlib
import json
import time

import msgspec
from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.record_writer import directory_check

from oneply.core.errors import log
from oneply.eval.plots import new_figure, save_figure
from oneply.storage.places import Place, exists, is_local, writing

METRICS = "metrics.jsonl"
CURVES = "curves.png"
_PLOTTED = {
    "loss": "Training loss",
    "held_out/action_accuracy": "Held-out action accuracy",
    "held_out/mean_absolute_error": "Held-out mean absolute error",
    "action_values_per_second": "Action values a second",
}
_SECONDS_BETWEEN_UPLOADS = 300


def _read_rows(path: Place) -> list[dict]:
    rows, lines = [], path.read_bytes().splitlines() if exists(path) else []
    for line in filter(bytes.strip, lines):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            rows.append((row := json.loads(line)) | {"step": int(row["step"])})
    if lost := sum(map(bool, map(bytes.strip, lines))) - len(rows):
        log.warning("%s is cut off or damaged. Going on without %d of its lines.", path, lost)
    return rows


class TrainingLog:
    """The log is rewritten whole, since an object store cannot append."""

    def __init__(self, run: Place, first_step: int) -> None:
        self._run = run
        self._rows = [row for row in _read_rows(run / METRICS) if row["step"] <= first_step]  # Later ones are redone.
        # Not a SummaryWriter, whose thread dies on a full disk and leaves the caller waiting.
        directory_check(str(run / "tensorboard"))
        self._board = EventsWriter(str(run / "tensorboard" / "events"))
        restart = SessionLog(status=SessionLog.START)  # Makes TensorBoard drop the steps that are redone.
        self._board.write_event(Event(wall_time=time.time(), step=first_step + 1, session_log=restart))
        self._pause = 0 if is_local(run) else _SECONDS_BETWEEN_UPLOADS
        self._written = time.monotonic()

    def add(self, step: int, figures: dict[str, float]) -> None:
        self._rows.append({"step": step} | figures)
        for name, value in figures.items():
            self._board.write_event(Event(wall_time=time.time(), step=step, summary=summary.scalar(name, value)))
        if time.monotonic() - self._written >= self._pause + len(self._rows) / 1000:
            self._write_log()

    def _write_log(self) -> None:
        with writing(self._run / METRICS) as file:
            file.write(msgspec.json.Encoder().encode_lines(self._rows))
        self._board.flush()
        self._written = time.monotonic()

    def flush(self) -> None:
        self._write_log()
        series = {
            title: [(row["step"], row[name]) for row in self._rows if name in row] for name, title in _PLOTTED.items()
        }
        series = {title: points for title, points in series.items() if points}
        if not series:
            return
        figure = new_figure(3.6 * len(series), 3.2)
        for axes, (title, points) in zip(
            figure.subplots(1, len(series), squeeze=False)[0], series.items(), strict=True
        ):
            axes.plot(*zip(*points, strict=True), marker="o" if len(points) < 30 else "")
            axes.set(title=title, xlabel="Step")
            axes.grid(alpha=0.3)
        save_figure(figure, self._run / CURVES)

    def close(self) -> None:
        self._board.close()
