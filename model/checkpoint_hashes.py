"""A checkpoint's hashes. They are added once Orbax has written it, so one that a kill came too soon for has none."""

from collections.abc import Sequence

import msgspec

from oneply.core.errors import OneplyError, log
from oneply.core.settings import encode_stored
from oneply.storage.places import Place, exists, files_under, sha256_of, writing

_HASHES = "sha256.json"


def write_hashes(checkpoint: Place) -> None:
    hashes = {path.removeprefix(f"{checkpoint}/"): sha256_of(path) for path in files_under(checkpoint)}
    if hashes:  # Or else it has already made way for later ones.
        with writing(checkpoint / _HASHES) as file:
            file.write(encode_stored(hashes))


def damaged_file(checkpoint: Place) -> str | None:
    """The first file that is missing or is not as it was written."""
    if not exists(path := checkpoint / _HASHES):
        return None
    try:
        hashes = msgspec.json.decode(path.read_bytes(), type=dict[str, str])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _HASHES
    return next(
        (
            name
            for name, known in hashes.items()
            if not exists(checkpoint / name) or sha256_of(checkpoint / name) != known
        ),
        None,
    )


def last_whole_step(checkpoints: Place, steps: Sequence[int]) -> int:
    """The latest of `steps` that is not damaged. A notice names each one that it passes over."""
    notices: list[str] = []
    for step in sorted(steps, reverse=True):
        if not (name := damaged_file(checkpoints / str(step))):
            for notice in notices:
                log.warning("%s Going back to step %d.", notice, step)
            return step
        notices.append(f"The checkpoint {checkpoints / str(step)} is damaged: {name} does not match its hash.")
    raise OneplyError(f"{notices[0]} Restore it from a copy, or start a new run.")
