"""Users' files: named by a pattern or a shorthand, compressed, or behind a URL."""

import bz2
import contextlib
import functools
import gzip
import io
import os
import re
import sys
import tempfile
import urllib.parse
import zipfile
import zlib
from collections.abc import Callable, Container, Generator, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, cast

from oneply.core.errors import OneplyError, log
from oneply.storage.hub import is_on_hub, require_account
from oneply.storage.places import Location, already_there, exists, is_local, locate, open_stored
from oneply.storage.signatures import SIGNATURE_BYTES, require_text
from oneply.storage.web import WebFile, is_url

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


Opener = Callable[[str], IO[bytes]]

MAX_LINE = 1_000_000
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {".zst": zstd.open, ".gz": gzip.open, ".bz2": bz2.open}
_LICHESS = "https://database.lichess.org"
_CHESSBENCH = "https://storage.googleapis.com/searchless_chess"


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


def compression_of(location: str) -> str | None:
    return suffix if (suffix := _suffix(location)) in _DECOMPRESSORS else None


def content_suffix(location: str) -> str:
    """The suffix under any compression: `.pgn` for `games.PGN.zst`."""
    suffix = compression_of(location)
    return _suffix(location[: location.lower().rindex(suffix)] if suffix else location)


def absolute(location: Location) -> str:
    """A name that workers with another working directory understand."""
    return str(location) if is_url(str(location)) else str(locate(location))


def file_name(location: Location) -> str:
    """What a published record may say of a file: no folder, and none of a URL's secrets. A path need not be UTF-8."""
    name = str(location)
    path = urllib.parse.urlsplit(name).path if is_url(name) else name
    return os.fsencode(os.path.basename(path.rstrip("/"))).decode(errors="replace")


def open_binary(location: str) -> IO[bytes]:
    return io.BufferedReader(WebFile(location)) if is_url(location) else open_stored(location, stream=True)


def first_bytes(location: str, count: int) -> bytes:
    with open_binary(location) if is_url(location) else open_stored(location) as file:
        return file.read(count)


@contextlib.contextmanager
def open_contents(location: str, open_file: Opener = open_binary) -> Iterator[IO[bytes]]:
    """The file, decompressed."""
    decompress = _DECOMPRESSORS.get(_suffix(location), contextlib.nullcontext)
    with open_file(location) as raw, decompress(raw) as binary:
        yield binary


def read_lines(location: Location, open_file: Opener = open_binary) -> Generator[str, None, None]:
    """Streams a text file. A compressed one that was cut off raises EOFError after its last whole line."""
    with open_contents(str(location), open_file) as binary:
        yield from decode_lines(binary, str(location))


def decode_text(content: bytes) -> str:
    """UTF-8, or else Windows-1252, which ChessBase and Excel write, and which covers PGN's own Latin-1."""
    import ftfy  # Most files are ASCII, and need not wait for it.

    return ftfy.guess_bytes(content)[0].removeprefix("\ufeff")


def decode_lines(binary: IO[bytes], location: str) -> Iterator[str]:
    buffered: Any = binary if hasattr(binary, "peek") else io.BufferedReader(cast(io.RawIOBase, binary))
    text = io.TextIOWrapper(buffered, "latin-1")  # It only finds the lines' ends: each character is still a byte.
    with naming_damage(location):
        require_text(buffered.peek(SIGNATURE_BYTES), location)
        while line := text.readline(MAX_LINE):
            is_too_long = len(line) == MAX_LINE
            if "\0" in line:
                line = line.rstrip("\0\n") + "\n"  # Old suites were written from C strings.
                if "\0" in line or is_too_long:
                    raise OneplyError(f"{location} holds binary data, and not text. Is it the right file?")
            if is_too_long:
                raise OneplyError(f"{location} has a line of over {MAX_LINE:,} characters. Is it the right file?")
            yield line if line.isascii() else decode_text(line.encode("latin-1"))


@contextlib.contextmanager
def naming_damage(location: str) -> Iterator[None]:
    try:
        yield
    except (zstd.ZstdError, zlib.error, zipfile.BadZipFile, OSError, UnicodeError) as error:
        raise OneplyError(f"Cannot read {location}: {error}. Check its suffix, or fetch it again.") from None


def require_new(location: Location) -> None:
    """Call it before the work, so that none is done for a file that cannot be written."""
    if is_on_hub(location):
        require_account(location)
    if exists(location):
        raise already_there(location)
    if is_local(location):
        try:
            tempfile.TemporaryFile(dir=next(folder for folder in locate(location).parents if folder.exists())).close()
        except OSError as error:
            raise OneplyError(
                f"Cannot write {location}: {error.strerror}. Check the path and its permissions."
            ) from None


def require_apart(*outputs: Location | None) -> None:
    """For the outputs of one command."""
    named = [str(locate(each).resolve() if is_local(each) else each) for each in outputs if each]
    if len(set(named)) < len(named):
        raise OneplyError(f"Two outputs are both named {max(named, key=named.count)}. Give each a name of its own.")


def appendable(location: Location, flag: str) -> Path:
    """A place where games can be added one by one."""
    if not is_local(location) or compression_of(str(location)):
        raise OneplyError(f"Games are appended one by one, so {flag} must be local and uncompressed, not {location}.")
    return Path(location).expanduser()


def keep_kinds(files: Iterable[str], suffixes: Container[str], name: str) -> list[str]:
    """The files with one of `suffixes` under any compression. A warning counts the others that `name` gave."""
    files = sorted(files)
    kept = [path for path in files if content_suffix(path) in suffixes]
    if kept and (others := sorted(set(files) - set(kept))):
        _warn_of_others(len(others), name, others[0])
    return kept


@functools.cache  # An archive is opened to learn its kind, and again to be read.
def _warn_of_others(count: int, name: str, example: str) -> None:
    log.warning("Passing over %d files of other kinds in %s, such as %s.", count, name, example)
