"""Progress on stderr: a bar in a terminal, and a line every few seconds in a log or from another thread."""

import contextlib
import datetime
import threading
import time
from collections.abc import Iterator
from typing import Any

import rich.console
import rich.progress
import rich.text

from oneply.core.wording import harmless, without_secrets


class _Console(rich.console.Console):
    def render_str(self, text: str, **options: Any) -> rich.text.Text:
        return super().render_str(harmless(without_secrets(text)), **options)


console = _Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

_SECONDS_BETWEEN_LINES = 15


def duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


class Bar:
    def __init__(self, title: str, total: float | None, done: float, display: rich.progress.Progress) -> None:
        self._title, self._total, self._display = title, total, display
        self._done, self._printed = done, time.monotonic()
        self._first: tuple[float, float] | None = None  # The pace is taken from the first update, after any warm-up.
        self._task = display.add_task(title, total=total, completed=int(done), status="")

    def advance(self, amount: float = 1) -> None:
        self.update(self._done + amount)

    def update(self, done: float, note: str = "") -> None:
        self._done, now = done, time.monotonic()
        fields = [f"{done:,.0f}/{self._total:,.0f}" if self._total else f"{done:,.0f}", note]
        started, done_at_start = self._first = self._first or (now, done)
        if self._total and done > done_at_start:
            seconds_each = (now - started) / (done - done_at_start)
            fields.append(f"{duration(max(self._total - done, 0) * seconds_each)} left")
        status = "  ".join(filter(None, fields))
        self._display.update(self._task, completed=done, status=status)
        if not self._display.live.is_started and now - self._printed >= _SECONDS_BETWEEN_LINES:
            self._printed = now
            console.print(f"{self._title}  {status}")


@contextlib.contextmanager
def progress(title: str, total: float | None, *, done: float = 0) -> Iterator[Bar]:
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(bar_width=16),
        rich.progress.TextColumn("{task.fields[status]}", markup=False),
    )
    display = rich.progress.Progress(*columns, console=console, transient=True, redirect_stdout=False)
    is_drawn = console.is_terminal and threading.current_thread() is threading.main_thread()
    with display if is_drawn else contextlib.nullcontext():
        yield Bar(harmless(without_secrets(title)), total, done, display)
