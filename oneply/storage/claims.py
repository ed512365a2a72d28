"""An output belongs to one piece of work and one writer: the same command continues it, and any other is refused."""

import contextlib
import dataclasses
import fcntl
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from oneply.core.errors import OneplyError
from oneply.core.settings import Settings, convert_stored, decode_stored, encode_stored, require_unchanged
from oneply.storage.hub import is_on_hub
from oneply.storage.places import Location, Place, exists, files_under, is_local, locate, writing

FORMAT_VERSION = 1
_SETTINGS = "settings.json"
_Kind = TypeVar("_Kind", bound=Settings)


class _Work(msgspec.Struct):
    format_version: int
    work: str
    settings: dict


@dataclasses.dataclass(frozen=True)
class Claim:
    folder: Place
    is_writer: bool

    def require_unused(self, *own: str) -> None:
        """Only files whose names start as one of `own` may be there, such as what a kill left of one."""
        root = f"{self.folder}/"
        if any(not path.removeprefix(root).startswith(own) for path in files_under(self.folder)):
            raise occupied(self.folder)

    def store_or_check_settings(
        self,
        marker: str,
        settings: Any,
        *,
        has_begun: bool = True,
        may_change: Sequence[str] = (),
        before_writing: Callable[[], None] = lambda: None,
    ) -> bool:
        """Stores `settings` in the file `marker`, or refuses them if they differ from those that are there.

        Until the work `has_begun` nothing can be lost, so a mistyped command may be corrected in place.
        Returns whether the work starts afresh.
        """
        path = self.folder / marker
        if is_new := not exists(path):
            self.require_unused(marker)
        else:
            stored = decode_stored(path.read_bytes(), type(settings), version=settings.format_version, where=path)
            if has_begun:
                free = {name: getattr(settings, name) for name in may_change}
                require_unchanged(msgspec.structs.replace(stored, **free), settings, where=self.folder)
        before_writing()
        if (afresh := is_new or not has_begun) and self.is_writer:
            with writing(path) as file:
                file.write(encode_stored(settings))
        return afresh

    def store_or_check_work(self, work: str, settings: Settings) -> None:
        """As `store_or_check_settings`, for work that has no settings file of its own."""
        if stored := stored_work(self.folder, work, type(settings)):
            require_unchanged(stored, settings, where=self.folder)
        else:
            self.store_or_check_settings(_SETTINGS, _Work(FORMAT_VERSION, work, msgspec.to_builtins(settings)))


def stored_work(folder: Place, work: str, kind: type[_Kind]) -> _Kind | None:
    """The settings that `store_or_check_work` stored, if the work has begun."""
    if not exists(path := folder / _SETTINGS):
        return None
    stored = decode_stored(path.read_bytes(), _Work, version=FORMAT_VERSION, where=path)
    if stored.work != work:
        raise occupied(folder)
    return convert_stored(stored.settings, kind, where=path)


@contextlib.contextmanager
def claim_folder(out: Location, *, is_writer: bool = True) -> Iterator[Claim]:
    """Keeps a second command out of a local folder. Of several hosts that share the work, one is the writer."""
    if is_on_hub(out):
        raise OneplyError(
            f"Work in progress cannot be kept in {out}, where each write is a commit. "
            "Write to a folder, and publish the result with `oneply export` or `hf upload`."
        )
    folder = locate(out)
    with contextlib.ExitStack() as stack:
        if is_writer and is_local(folder):
            if folder.is_file():
                raise occupied(folder)
            folder.mkdir(parents=True, exist_ok=True)
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            _lock(descriptor, _busy(folder))
        yield Claim(folder, is_writer)


@contextlib.contextmanager
def claim_work(out: Location, work: str, settings: Settings) -> Iterator[Place]:
    with claim_folder(out) as claim:
        claim.store_or_check_work(work, settings)
        yield claim.folder


@contextlib.contextmanager
def claim_file(path: Path, refusal: str | None = None) -> Iterator[IO[bytes]]:
    """Opens a local file for reading and appending, and keeps a second command out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        _lock(file.fileno(), refusal or _busy(path))
        yield file


def occupied(folder: object) -> OneplyError:
    return OneplyError(f"{folder} already holds something else. Choose a new or empty folder.")


def _busy(place: Place) -> str:
    return f"Another command is writing to {place}. Wait for it, or write somewhere else."


def _lock(descriptor: int, refusal: str) -> None:
    """Holds until the descriptor is closed, or its process ends."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise OneplyError(refusal) from None
    except OSError:  # Some clusters' file systems have no locks, which is no reason to stop.
        return
