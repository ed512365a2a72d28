"""Where files are: on a disk, or through fsspec in an object store.

Reading, writing, listing and removing work alike in both, through these functions. Other modules call `is_local` only
to choose a policy, such as whether to lock a folder, or how often to make a request that a store charges for.
"""

import concurrent.futures
import contextlib
import glob
import hashlib
import importlib.util
import io
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from oneply.core.errors import OneplyError
from oneply.storage import hub

T = TypeVar("T")
Location = str | os.PathLike[str]
Locations = Location | Sequence[Location]
Place = Path  # In an object store it is a UPath, which has the same methods.

# The library for each, and the extra that brings it.
_STORES = {"gs": ("gcsfs", "gcp"), "s3": ("s3fs", "aws"), "hf": ("huggingface_hub", "hub")}
READ_AHEAD = 4096  # Enough for a zip member's header. The libraries' own default is megabytes.
_STREAM_BLOCK, _COLUMN_BLOCK = 8 << 20, 4 << 20
_REQUESTS_AT_ONCE = 32
_DESCRIPTORS = "/proc/self/fd"

_store_options: dict[str, Mapping[str, Any]] = {}


def configure_store(scheme: str, options: Mapping[str, Any]) -> None:
    """Sets, for this process, the arguments of that scheme's fsspec file system."""
    _store_options[scheme] = options


def store_options(scheme: str) -> Mapping[str, Any]:
    return _store_options.get(scheme, {})


def names_of(locations: Locations) -> list[str]:
    several = isinstance(locations, Sequence) and not isinstance(locations, str)
    return list(map(str, cast(Sequence[Location], locations))) if several else [str(locations)]


def is_local(location: Location) -> bool:
    return "://" not in str(location)


def locate(location: Location) -> Place:
    """A local path made absolute, or a place in an object store."""
    if is_local(location):
        return Path(os.path.abspath(os.path.expanduser(location)))
    scheme = str(location).partition("://")[0]
    if scheme not in _STORES:
        raise OneplyError(f"Cannot open {location}. Download it first, or use a gs://, s3:// or hf:// location.")
    if not importlib.util.find_spec(_STORES[scheme][0]):
        raise OneplyError(f"Opening {location} needs an extra. Install oneply[{_STORES[scheme][1]}].")
    if hub.is_on_hub(location):
        hub.parse(location)
    from upath import UPath  # A tenth of a second that local work need not spend.

    # Other workers add files all the time, so no listing may be remembered.
    return cast(Place, UPath(str(location).rstrip("/"), use_listings_cache=False, **store_options(scheme)))


@contextlib.contextmanager
def _naming_store_faults(location: Location) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise FileNotFoundError(2, "No such file or bucket", str(location)) from error
    except Exception as error:  # Each store's client has errors of its own.
        raise OneplyError(f"Cannot reach {location}: {error}. Check its name and your credentials.") from None


@contextlib.contextmanager
def _store_of(location: Location) -> Iterator[tuple[Any, str]]:
    """Its fsspec file system, and its path there."""
    place: Any = locate(location)
    with _naming_store_faults(location):
        yield place.fs, place.path


class _StoredFile(io.BufferedIOBase):
    """A store's refusal is an OSError, which readers of Parquet, zip and gzip would take for damage to the file."""

    def __init__(self, location: Location, **caching: object) -> None:
        self._location = location
        with _store_of(location) as (store, path):
            self._file = store.open(path, "rb", **caching)

    def read(self, size: int | None = -1) -> bytes:
        with _naming_store_faults(self._location):
            return self._file.read(size)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell()


def exists(location: Location) -> bool:
    if is_local(location):
        return locate(location).exists()
    try:
        with _store_of(location) as (store, path):
            store.info(path)  # The hub's own `exists` is False on any error, such as a 429 or a 503.
    except FileNotFoundError:
        return False
    return True


def has_content(location: Location) -> bool:
    """Whether there is a file at `location` that is not empty."""
    try:
        if is_local(location):
            return locate(location).stat().st_size > 0
        with _store_of(location) as (store, path):
            return store.info(path)["size"] > 0
    except (FileNotFoundError, NotADirectoryError):
        return False


def marker_exists(location: Location) -> bool:
    """For an empty file that is looked for often. A store's `exists` lists objects, at ten times a read's price."""
    if is_local(location):
        return exists(location)
    try:
        with _store_of(location) as (store, path):
            store.cat_file(path)
    except FileNotFoundError:
        return False
    return True


def open_stored(location: Location, *, stream: bool = False) -> IO[bytes]:
    """Reads fetch little more than they ask for, unless it is a `stream` that will be read from end to end."""
    if is_local(location):
        return locate(location).open("rb")
    block_size = _STREAM_BLOCK if stream else READ_AHEAD
    return cast(IO[bytes], _StoredFile(location, block_size=block_size, cache_type="readahead"))


def open_by_columns(location: Location) -> IO[bytes]:
    """For a file that is streamed from many places side by side. It keeps 32 blocks, so each is fetched once."""
    if is_local(location):
        return open_stored(location)
    return cast(IO[bytes], _StoredFile(location, block_size=_COLUMN_BLOCK, cache_type="blockcache"))


def sha256_of(location: Location) -> str:
    with open_stored(location, stream=True) as file:
        return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()


def files_under(location: Location) -> dict[str, int]:
    """The size of the file at `location`, or of every file below it. Its name is never taken for a pattern."""
    if not is_local(location):
        with _store_of(location) as (store, path):
            return _sizes(location, store.find(path, detail=True))
    root, sizes = str(locate(location)), {}
    below = (os.path.join(parent, name) for parent, _, names in os.walk(root) for name in names)
    for path in below if os.path.isdir(root) else [root]:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # A worker may have just renamed it.
            sizes[path] = os.path.getsize(path)
    return sizes


def files_directly_in(folder: Location) -> dict[str, int]:
    """The size of each file in a folder, without the cost of listing its subfolders."""
    if is_local(folder):
        return {str(path): path.stat().st_size for path in locate(folder).iterdir() if path.is_file()}
    with _store_of(folder) as (store, path):
        return _sizes(folder, {each["name"]: each for each in store.ls(path, detail=True)})


def files_matching(name: str) -> dict[str, int]:
    """In order, the files at a path or matching a pattern, with all that lies under any folder among them."""
    if not (sizes := files_under(name)) and glob.has_magic(name):
        if is_local(name):
            folders = glob.glob(str(locate(name)), recursive=True)
        else:
            with _store_of(name) as (store, path):
                found = store.glob(path, detail=True)
            sizes = _sizes(name, found)
            folders = [_url(name, path) for path, details in found.items() if details["type"] == "directory"]
        for folder in folders:
            sizes |= files_under(folder)
    return dict(sorted(sizes.items()))


def _url(beside: Location, path: str) -> str:
    return f"{str(beside).partition('://')[0]}://{path}"


def _sizes(beside: Location, found: Mapping[str, Mapping[str, Any]]) -> dict[str, int]:
    # Web consoles make an empty object whose name ends in a slash, to stand for a folder.
    files = {path: each for path, each in found.items() if each["type"] == "file" and not path.endswith("/")}
    return {_url(beside, path): each["size"] for path, each in files.items()}


def at_once(request: Callable[[str], T], names: Iterable[str]) -> list[T]:
    """For many small requests, each of which would wait on a store."""
    with concurrent.futures.ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(request, names))


def remove(location: Location) -> None:
    """Removes a file or a folder, if it is there."""
    if not is_local(location):
        # One by one, because fsspec's bulk deletion would take brackets in a name for a pattern.
        files = files_under(location)
        with _store_of(location) as (store, _):
            at_once(store.rm_file, files)
    elif (path := locate(location)).is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def already_there(location: Location) -> OneplyError:
    return OneplyError(f"{location} exists, and oneply overwrites nothing. Remove it, or choose another name.")


@contextlib.contextmanager
def _named_when_whole(path: Path) -> Iterator[IO[bytes]]:
    """On most Linux file systems the file has no name while it is written, so a kill leaves nothing behind."""
    try:
        os.stat(_DESCRIPTORS)
        descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except (AttributeError, OSError):
        with path.open("wb") as file:
            yield file
        return
    try:
        with open(descriptor, "wb", closefd=False) as file:
            yield file
        os.link(f"{_DESCRIPTORS}/{descriptor}", path, src_dir_fd=descriptor)  # With that, Python follows the link.
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def writing(location: Location, *, draft: Location | None = None, replace: bool = True) -> Iterator[IO[bytes]]:
    """A file that appears at `location` only once it is complete. Any temporary name on a disk starts as `draft`'s.

    Without `replace`, a file that is there by then is kept, and the new one refused.
    """
    local = is_local(location)
    start = locate(draft or location) if local else Path(tempfile.gettempdir(), "oneply-upload")
    temporary = Path(f"{start}.{uuid.uuid4().hex[:12]}.tmp")
    temporary.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _named_when_whole(temporary) as file:
            yield file
        if not replace and exists(location):
            raise already_there(location)
        if local:
            (place := locate(location)).parent.mkdir(parents=True, exist_ok=True)
            temporary.replace(place)
        elif hub.is_on_hub(location):
            hub.commit(hub.root_of(location), {hub.parse(location).path_in_repo: temporary})
        else:
            with _store_of(location) as (store, path):
                store.put_file(str(temporary), path)  # An object appears whole, so it needs no renaming.
    except OSError as error:
        if error.errno and not error.filename:  # A failed write does not name its file.
            error.filename = str(location)
        raise
    finally:
        temporary.unlink(missing_ok=True)
