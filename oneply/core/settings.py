"""Typed settings: reading them from users and from stored files, and comparing them."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from oneply.core.errors import OneplyError, unknown

S = TypeVar("S", bound=msgspec.Struct)
T = TypeVar("T")


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base of every record that users fill in."""


def parse_settings(values: Mapping[str, Any], kind: type[S], what: str) -> S:
    """Builds `kind` from `values`, in which numbers and booleans may still be text."""
    for name in values:
        if name not in kind.__struct_fields__:
            raise unknown(what, name, kind.__struct_fields__)
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise OneplyError(f"Bad {what}: {str(error).replace('$.', '')}.") from None


def decode_stored(content: bytes | str, kind: type[S], *, version: int, where: object) -> S:
    """Reads a JSON record that oneply stored, refusing format versions above `version`."""
    try:
        record = msgspec.json.decode(content)
        if record["format_version"] > version:
            raise OneplyError(
                f"{where} has format version {record['format_version']}, and this oneply reads up to {version}. "
                "Upgrade oneply."
            )
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, KeyError, TypeError) as error:
        raise OneplyError(f"{where} is damaged or was not written by oneply ({error}).") from None
    return convert_stored(record, kind, where=where)


def convert_stored(record: object, kind: type[T], *, where: object) -> T:
    """Settings that were added since the record was stored take their defaults."""
    try:
        return msgspec.convert(record, kind)
    except msgspec.ValidationError as error:
        raise OneplyError(
            f"{where} is damaged, or a newer oneply wrote it ({error}). Upgrade oneply, or copy it again."
        ) from None


def encode_stored(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"


def require_unchanged(stored: object, requested: object, *, where: object) -> None:
    """Refuses to continue the work at `where` with other settings, naming each one that differs."""
    before, now = (_flatten(msgspec.json.decode(msgspec.json.encode(each))) for each in (stored, requested))
    changes = [
        f"{name} was {before.get(name)}, now {now.get(name)}"
        for name in before | now
        if before.get(name) != now.get(name)
    ]
    if changes:
        raise OneplyError(
            f"{where} was started with other settings: {'; '.join(changes[:6])}.\n"
            "Repeat the first command to continue it, or write somewhere else."
        )


def _flatten(value: object, prefix: str = "") -> dict[str, object]:
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {prefix.rstrip("."): value}
    return {name: leaf for key, item in value.items() for name, leaf in _flatten(item, f"{prefix}{key}.").items()}
