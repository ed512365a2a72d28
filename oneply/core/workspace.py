"""A folder that belongs to one piece of work, so that the same command continues it and another is refused."""

import msgspec
from etils import epath

from oneply.core.errors import OneplyError
from oneply.core.files import writing
from oneply.core.settings import decode_stored, encode_stored, require_unchanged

FORMAT_VERSION = 1
_SETTINGS = "settings.json"


class _Claim(msgspec.Struct):
    format_version: int
    settings: dict


def claim_folder(folder: epath.Path, settings: dict[str, object]) -> None:
    if (path := folder / _SETTINGS).exists():
        stored = decode_stored(path.read_bytes(), _Claim, version=FORMAT_VERSION, where=path)
        require_unchanged(stored.settings, settings, where=folder)
        return
    if folder.exists() and (
        not folder.is_dir() or any(not each.name.startswith(_SETTINGS) for each in folder.iterdir())
    ):
        raise OneplyError(f"{folder} already holds something else. Choose a new or empty folder.")
    with writing(path) as file:
        file.write(encode_stored(_Claim(FORMAT_VERSION, settings)))
