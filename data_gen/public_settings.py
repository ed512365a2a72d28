"""A job's settings as its manifest shows them. Datasets get published, so these name no folder and hold no secret."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from oneply.core.wording import without_secrets
from oneply.data_gen.job import Job
from oneply.model.spec import split_spec
from oneply.storage.files import file_name
from oneply.storage.places import is_local
from oneply.storage.web import is_url

_FOLDERS = re.compile(r"[^=]*/")


def public_settings(job: Job) -> Job:
    """Its `contents` tell local files apart. Doing it twice changes nothing."""
    return msgspec.structs.replace(
        job,
        sources=tuple(msgspec.structs.replace(each, location=_public_name(each.location)) for each in job.sources),
        exclude=tuple(map(_public_name, job.exclude)),
        syzygy=job.syzygy and _public_name(job.syzygy),
        contents=_by_file_name(job.contents),
        teacher=job.teacher and _public_player(job.teacher),
        student=job.student and _public_player(job.student),
    )


def _public_name(location: str) -> str:
    if is_local(location):
        return file_name(location)
    address, _, query = location.partition("?") if is_url(location) else (location, "", "")
    # A query may choose the content. So short a hash tells two apart, and is far too little to give one away.
    return without_secrets(address) + (f"#{hashlib.sha256(query.encode()).hexdigest()[:4]}" if query else "")


def _by_file_name(hashes: Mapping[str, str]) -> dict[str, str]:
    seen, named = Counter[str](), {}
    for path, digest in hashes.items():
        name = file_name(path)
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = digest
    return named


def _public_player(player: Mapping[str, Any]) -> dict[str, Any]:
    name, options = split_spec(player["name"])
    listed = ",".join(f"{key}={value}" for key, value in _without_folders(options).items())
    return _without_folders(player) | {"name": f"{_public_name(name)}:{listed}".removesuffix(":")}


def _without_folders(value: Any) -> Any:
    """For an engine's command and options, which may hold paths anywhere."""
    if isinstance(value, Mapping):
        return {key: _without_folders(each) for key, each in value.items()}
    return _FOLDERS.sub("", without_secrets(value)) if isinstance(value, str) else value
