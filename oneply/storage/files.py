"""Opening users' files, compressed or behind a URL, and writing ours whole or not at all."""

import bz2
import contextlib
import glob
import gzip
import importlib.util
import io
import os
import re
import sys
import tempfile
import uuid
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from etils import epath

from oneply.core.errors import OneplyError, log
from oneply.storage.web import WebFile, is_url

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Location = str | os.PathLike[str]
Locations = Location | Sequence[Location]
Place = epath.Path

MAX_LINE = 1_000_000
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {".zst": zstd.open, ".gz": gzip.open, ".bz2": bz2.open}
_STORES = {"gs": ("gcsfs", "gcp"), "s3": ("s3fs", "aws")}  # The library for each, and the extra that brings it.
_LICHESS = "https://database.lichess.org"
_CHESSBENCH = "https://storage.googleapis.com/searchless_chess"


def names_of(locations: Locations) -> list[str]:
    return [str(each) for each in ([locations] if isinstance(locations, str | os.PathLike) else locations)]


def lichess_url(path: str) -> str:
    return f"{os.environ.get('ONEPLY_LICHESS_URL', _LICHESS)}/{path}"


def expand_month(name: str) -> str:
    """Turns `lichess:2013-01` into the URL of that month's games, and leaves other names alone."""
    if not name.startswith("lichess:"):
        return name
    if not re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", month := name.removeprefix("lichess:")):
        raise OneplyError(f"{name} is not a month of Lichess games. Write it as in lichess:2013-01.")
    return lichess_url(f"standard/lichess_db_standard_rated_{month}.pgn.zst")


def chessbench_url(path: str) -> str:
    return f"{os.environ.get('ONEPLY_CHESSBENCH_URL', _CHESSBENCH)}/{path}"


def _suffix(location: str) -> str:
    return os.path.splitext(location.partition("?")[0] if is_url(location) else location)[1].lower()


def content_suffix(location: str) -> str:
    """The suffix under any compression: `.pgn` for `games.PGN.zst`."""
    suffix = _suffix(location)
    return _suffix(location[: location.lower().rindex(suffix)]) if suffix in _DECOMPRESSORS else suffix


def locate(location: Location) -> epath.Path:
    """A local path made absolute, as Orbax needs, or a URL in an object store as it is."""
    if "://" not in str(location):
        return epath.Path(os.path.abspath(os.path.expanduser(location)))
    scheme = str(location).partition("://")[0]
    if scheme not in _STORES:
        raise OneplyError(f"Cannot open {location}. Download it first, or use a gs:// or s3:// location.")
    if not importlib.util.find_spec(_STORES[scheme][0]):
        raise OneplyError(f"Opening {location} needs an extra. Install oneply[{_STORES[scheme][1]}].")
    return epath.Path(location)


def open_stored(location: str) -> IO[bytes]:
    return locate(location).open("rb")


def open_binary(location: str) -> IO[bytes]:
    return io.BufferedReader(WebFile(location)) if is_url(location) else open_stored(location)


def read_lines(location: Location, open_file: Callable[[str], IO[bytes]] = open_binary) -> Iterator[str]:
    """Streams a text file. A compressed one that was cut off raises EOFError after its last whole line."""
    location = str(location)
    decompress = _DECOMPRESSORS.get(_suffix(location), contextlib.nullcontext)
    with open_file(location) as raw, decompress(raw) as binary:
        text = io.TextIOWrapper(binary, "utf-8-sig", errors="replace")
        try:
            while line := text.readline(MAX_LINE):
                if "\0" in line:
                    raise OneplyError(f"{location} is not UTF-8 text. Save it as UTF-8, or check its suffix.")
                if len(line) == MAX_LINE:
                    raise OneplyError(f"{location} has a line of over {MAX_LINE:,} characters. Is it the right file?")
                yield line
        except (zstd.ZstdError, zlib.error, OSError) as error:
            raise OneplyError(f"Cannot read {location}: {error}. Check its suffix, or fetch it again.") from None


def require_new(location: Location) -> None:
    """Call it before the work, so that none is done for a file that cannot be written."""
    if (path := locate(location)).exists():
        raise OneplyError(f"{location} exists, and oneply overwrites nothing. Remove it, or choose another name.")
    if "://" not in str(location):
        try:
            tempfile.TemporaryFile(dir=next(folder for folder in path.parents if folder.exists())).close()
        except OSError as error:
            raise OneplyError(
                f"Cannot write {location}: {error.strerror}. Check the path and its permissions."
            ) from None


def appendable(location: Location, flag: str) -> Path:
    """A place where games can be added one by one."""
    if "://" in str(location) or _suffix(str(location)) in _DECOMPRESSORS:
        raise OneplyError(f"Games are appended one by one, so {flag} must be local and uncompressed, not {location}.")
    return Path(location).expanduser()


def local_files(name: str) -> list[str]:
    """In order, the files at a path or matching a pattern, with all that lies under any folder among them."""
    name = os.path.abspath(os.path.expanduser(name))
    files = []
    for path in [name] if os.path.exists(name) else glob.glob(name, recursive=True):
        below = [os.path.join(parent, each) for parent, _, names in os.walk(path) for each in names]
        files += below if os.path.isdir(path) else [path]
    return sorted(set(files))


def keep_kinds(files: Iterable[str], suffixes: Container[str], name: str) -> list[str]:
    """The files with one of `suffixes` under any compression. A warning counts the others that `name` gave."""
    files = sorted(files)
    kept = [path for path in files if content_suffix(path) in suffixes]
    if kept and (others := sorted(set(files) - set(kept))):
        log.warning("Passing over %d files of other kinds in %s, such as %s.", len(others), name, others[0])
    return kept


def temporary_name(location: str) -> str:
    return f"{location}.{uuid.uuid4().hex[:12]}.tmp"


@contextlib.contextmanager
def writing(location: Location) -> Iterator[IO[bytes]]:
    """A file that appears at `location` only once it is complete."""
    temporary = locate(temporary_name(str(location)))
    temporary.parent.mkdir(parents=True, exist_ok=True)
    try:
        with temporary.open("wb") as file:
            yield file
        temporary.replace(locate(location))
    finally:
        temporary.unlink(missing_ok=True)
