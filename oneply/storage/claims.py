"""A folder that belongs to one piece of work, so that the same command continues it and another is refused."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from etils import epath

from oneply.core.errors import OneplyError
from oneply.core.settings import Settings, convert_stored, decode_stored, encode_stored, require_unchanged
from oneply.storage.files import Location, writing

FORMAT_VERSION = 1
_SETTINGS = "settings.json"


class _Claim(msgspec.Struct):
    format_version: int
    work: str
    settings: dict


def claim_folder(folder: epath.Path, work: str, settings: Settings) -> None:
    if not (path := folder / _SETTINGS).exists():
        require_unused(folder, _SETTINGS)
        with writing(path) as file:
            file.write(encode_stored(_Claim(FORMAT_VERSION, work, msgspec.to_builtins(settings))))
        return
    stored = decode_stored(path.read_bytes(), _Claim, version=FORMAT_VERSION, where=path)
    if stored.work != work:
        raise occupied(folder)
    require_unchanged(convert_stored(stored.settings, type(settings), where=path), settings, where=folder)


def require_unused(folder: epath.Path, claim: str) -> None:
    """Only what a kill left of the file `claim`, while it was being written, may be there."""
    if folder.exists() and (not folder.is_dir() or any(not each.name.startswith(claim) for each in folder.iterdir())):
        raise occupied(folder)


def occupied(folder: object) -> OneplyError:
    return OneplyError(f"{folder} already holds something else. Choose a new or empty folder.")


def lock(descriptor: int, refusal: str) -> None:
    """Holds an open file or folder until it is closed."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise OneplyError(refusal) from None
    except OSError:  # Some clusters' file systems have no locks, which is no reason to stop.
        return


@contextlib.contextmanager
def sole_writer(folder: Location) -> Iterator[None]:
    """Keeps a second command out of a local folder. Object stores have no locks."""
    with contextlib.ExitStack() as stack:
        if "://" not in str(folder):
            if (path := Path(folder)).is_file():
                raise occupied(folder)
            path.mkdir(parents=True, exist_ok=True)
            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
            lock(descriptor, f"Another command is writing to {folder}. Wait for it, or choose another folder.")
        yield
