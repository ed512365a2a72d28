"""Naming a file that was given as text and is something else, from its first bytes."""

from oneply.core.errors import OneplyError

SIGNATURE_BYTES = 48
_UNPACK = "Unpack it first"
_SIGNATURES = {
    b"PAR1": ("a Parquet file", "End its name in .parquet"),
    b"PK\x03\x04": ("a zip archive or an office document", "End its name in .zip, or save it as plain text"),
    b"\x1f\x8b\x08": ("compressed with gzip", "End its name in .gz"),
    b"\x28\xb5\x2f\xfd": ("compressed with zstd", "End its name in .zst"),
    b"\x50\x2a\x4d\x18": ("compressed with zstd", "End its name in .zst"),
    b"BZh91AY": ("compressed with bzip2", "End its name in .bz2"),
    b"\xfd7zXZ": ("compressed with xz", _UNPACK),
    b"7z\xbc\xaf": ("a 7-Zip archive", _UNPACK),
    b"Rar!\x1a": ("a RAR archive", _UNPACK),
    b"\xd0\xcf\x11\xe0": ("an Excel or Word file", "Save it as CSV or plain text"),
    b"%PDF-": ("a PDF", "Give the text itself"),
    b"\x89PNG": ("a picture", "Give text"),
    b"\xff\xd8\xff": ("a picture", "Give text"),
    b"SQLite format 3": ("an SQLite database", "Export it as PGN or CSV"),
    b"\xff\xfe": ("UTF-16 text", "Save it as UTF-8"),
    b"\xfe\xff": ("UTF-16 text", "Save it as UTF-8"),
    b"<!DOCTYPE html": ("a web page", "Download the file that it links to"),
    b"<!doctype html": ("a web page", "Download the file that it links to"),
    b"version https://git-lfs": ("a Git LFS pointer", "Fetch the file with `git lfs pull`"),
}


def require_text(start: bytes, location: str) -> None:
    for signature, (kind, remedy) in _SIGNATURES.items():
        if start.startswith(signature):
            raise OneplyError(f"{location} is {kind}. {remedy}.")
