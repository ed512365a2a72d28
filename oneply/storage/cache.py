"""Where downloads, compiled programs and other results that can be made again are kept."""

import contextlib
import hashlib
import os
from pathlib import Path

import platformdirs

from oneply.storage.places import writing

_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("ONEPLY_CACHE") or platformdirs.user_cache_path("oneply"))


def read_entry(kind: str, identity: str) -> bytes | None:
    """None if it is absent, unreadable or damaged."""
    try:
        content = _path(kind, identity).read_bytes()
    except OSError:
        return None
    digest, rest = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return rest if hashlib.sha256(rest).digest() == digest else None


def write_entry(kind: str, identity: str, content: bytes) -> None:
    """A cache that cannot be written costs only time."""
    with contextlib.suppress(OSError), writing(_path(kind, identity)) as file:
        file.write(hashlib.sha256(content).digest() + content)


def _path(kind: str, identity: str) -> Path:
    return cache_folder() / kind / hashlib.sha256(identity.encode()).hexdigest()[:32]
