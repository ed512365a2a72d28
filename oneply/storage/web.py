"""Reading over HTTP, across dropped connections, and downloading into the cache."""

import base64
import fcntl
import hashlib
import importlib.metadata
import io
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import requests
import urllib3

from oneply.core.errors import OneplyError, log
from oneply.core.progress import progress
from oneply.storage.cache import cache_folder

RETRY_SECONDS = (0, 1, 4, 15, 45)
TIMEOUT_SECONDS = 60
_CHUNK = 1 << 20


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def get(
    url: str, parameters: Mapping[str, Any] | None = None, headers: Mapping[str, str] | None = None
) -> requests.Response:
    """Every request goes through here. Lichess takes the library's own name for a crawler's, and answers 404."""
    name = {"User-Agent": f"oneply/{importlib.metadata.version('oneply')}"}
    return requests.get(url, parameters, headers={**name, **(headers or {})}, stream=True, timeout=TIMEOUT_SECONDS)


class WebFile(io.RawIOBase):
    """A URL's bytes from `position` on. A dropped connection resumes or raises; it never looks like the end."""

    def __init__(self, url: str, position: int = 0, *, patient: bool = False) -> None:
        """A `patient` file connects at its first read, which tries several times."""
        self._url, self._position = url, position
        self._version: str | None = None
        self._response: requests.Response | None = None
        self.size: int | None = None
        self.was_sent_a_range = False
        self.md5: str | None = None  # Google Cloud Storage states it, in base64.
        try:
            self._response = None if patient else self._connect()
        except requests.RequestException as error:
            raise OneplyError(f"Cannot fetch {url} ({type(error).__name__}). Check the connection.") from None

    def _connect(self) -> requests.Response:
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={self._position}-"} if self._position else {})
        response = get(self._url, headers=headers)
        if 400 <= response.status_code < 500 and response.status_code != requests.codes.too_many_requests:
            raise OneplyError(f"Cannot fetch {self._url}: HTTP {response.status_code}. Check the name.")
        response.raise_for_status()
        version = response.headers.get("ETag") or response.headers.get("Last-Modified")
        if self._version not in (None, version):
            raise OneplyError(f"{self._url} changed while it was being read. Run the command again.")
        self._version = version
        if stated := re.search(r"md5=([\w+/=]+)", response.headers.get("x-goog-hash", "")):
            self.md5 = stated[1]
        self.was_sent_a_range = response.status_code == requests.codes.partial_content
        start = self._position if self.was_sent_a_range else 0
        if "Content-Length" in response.headers:
            self.size = start + int(response.headers["Content-Length"])
        while start < self._position and (skipped := response.raw.read(min(_CHUNK, self._position - start))):
            start += len(skipped)  # This server ignores ranges.
        return response

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        for pause in (*RETRY_SECONDS, None):
            try:
                self._response = self._response or self._connect()
                content = self._response.raw.read1(len(buffer))
                if content or self.size in (None, self._position):
                    buffer[: len(content)] = content
                    self._position += len(content)
                    return len(content)
            except (requests.RequestException, urllib3.exceptions.HTTPError):
                pass
            self._disconnect()
            time.sleep(pause or 0)
        raise OneplyError(f"Lost the connection to {self._url} at byte {self._position:,}. Run the command again.")

    def _disconnect(self) -> None:
        if self._response:
            self._response.close()
        self._response = None

    def close(self) -> None:
        self._disconnect()
        super().close()


def download(url: str, name: str, *, sha256: str | None = None) -> Path:
    """The cached copy of `url`, fetched once. An interrupted download continues.

    It has the length and any hash that the server states, and `sha256`.
    """
    path = cache_folder() / name
    if path.exists() and sha256 and _digest(path, "sha256").hex() != sha256:
        log.warning("%s is damaged. Fetching it again.", path)
        path.unlink(missing_ok=True)
    if path.exists():
        return path
    partial = path.with_name(f"{path.name}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name("downloads.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Several engines or hosts may want the same file at once.
        if not path.exists():
            _fetch(url, partial, sha256)
            partial.replace(path)
    return path


def _fetch(url: str, partial: Path, sha256: str | None) -> None:
    with partial.open("ab") as file:
        # Asking for the last byte again keeps the range valid when the file is already whole.
        kept = file.truncate(max(file.tell() - 1, 0))
        with WebFile(url, kept) as source, progress(f"Downloading {partial.stem}", source.size, done=kept) as bar:
            while content := source.read(_CHUNK):
                bar.advance(file.write(content))
    if (sha256 and _digest(partial, "sha256").hex() != sha256) or (
        source.md5 and base64.b64encode(_digest(partial, "md5")).decode() != source.md5
    ):
        partial.unlink()
        raise OneplyError(f"{url} does not have its known checksum. Run the command again to fetch it anew.")


def _digest(path: Path, algorithm: str) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).digest()
