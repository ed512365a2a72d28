"""Lets an interrupted evaluation go on: each batch's result waits in the cache until the whole task is finished."""

import contextlib
import contextvars
import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import msgspec

from oneply.core.progress import console
from oneply.storage.cache import cache_folder

_FORMAT_VERSION = 8  # Raise it when a remembered result changes its form or meaning.
_SECONDS_BETWEEN_SAVES = 10


class Described(Protocol):
    def describe(self) -> dict[str, object]: ...


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, enc_hook=str)).hexdigest()[:24]


class _SavedResults:
    def __init__(self, task: object) -> None:
        self.path = cache_folder() / "unfinished" / f"{_hash([_FORMAT_VERSION, task])}.jsonl"
        self.known: dict[str, Any] = {}
        self._unsaved: list[bytes] = []
        self._saved_at = time.monotonic()
        if self.path.exists():
            console.print("Continuing an interrupted evaluation.")
            for line in self.path.read_bytes().splitlines():
                with contextlib.suppress(msgspec.DecodeError):  # A kill may cut a line short.
                    self.known |= msgspec.json.decode(line)

    def add(self, key: str, result: object) -> None:
        self._unsaved.append(msgspec.json.encode({key: result}))
        if time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(b"\n" + b"\n".join(self._unsaved))
        self._unsaved, self._saved_at = [], time.monotonic()


_current = contextvars.ContextVar[_SavedResults | None]("saved", default=None)


@contextlib.contextmanager
def resumable(*task: object) -> Iterator[None]:
    """Inside another task, it becomes part of that one."""
    if _current.get():
        yield
        return
    token = _current.set(saved := _SavedResults(task))
    try:
        yield
    except KeyboardInterrupt:
        saved.save()
        raise
    finally:
        _current.reset(token)
    if saved.path.exists():
        saved.path.unlink()


def remembered(
    players: Sequence[Described], batch: object, compute: Callable[[], Any], *, save_now: bool = False
) -> Any:
    """`compute()`, or what it gave before an interruption. That must be plain JSON, and depend on nothing else."""
    saved, descriptions = _current.get(), [player.describe() for player in players]
    # Only models and engines say enough of themselves for an earlier result to be theirs.
    if not saved or not all("weights_sha256" in each or "engine" in each for each in descriptions):
        return compute()
    if (key := _hash([descriptions, batch])) in saved.known:
        return saved.known[key]
    saved.add(key, result := compute())
    if save_now:
        saved.save()
    return result
