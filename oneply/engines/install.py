"""Fetching the official build of Stockfish 16."""

import os
import platform
import shutil
import tarfile
from pathlib import Path

from oneply.core.errors import OneplyError
from oneply.engines.engine import Engine, EngineError
from oneply.engines.stockfish import TEACHER, installed_stockfish
from oneply.storage.places import sha256_of
from oneply.storage.web import download

_RELEASE = "https://github.com/official-stockfish/Stockfish/releases/download/sf_16"
# Fastest first. A build that needs instructions this processor lacks dies, and the next one is tried.
_BUILDS = {
    "Linux": ("ubuntu-x86-64-avx2", "ubuntu-x86-64-modern", "ubuntu-x86-64"),
    "Darwin": ("macos-x86-64-modern", "macos-x86-64"),
}


def install_stockfish() -> Path:
    """Puts Stockfish 16 in the cache, where every command finds it first."""
    path = installed_stockfish()
    if path.exists():
        if _record(path).exists() and _record(path).read_text().split()[:1] != [sha256_of(path)]:
            raise OneplyError(f"{path} has changed since it was installed. Remove it, and run the command again.")
        return path
    system, machine = platform.system(), platform.machine()
    if system not in _BUILDS or (system == "Linux" and machine != "x86_64"):  # Apple silicon has Rosetta.
        raise OneplyError(
            f"There is no official Stockfish 16 that oneply can use on {system} {machine}. "
            "Build Stockfish's sf_16 tag, and set STOCKFISH to the program."
        )
    candidate = path.with_name(f"{path.name}.new")
    try:
        for build in _BUILDS[system]:
            _fetch(f"stockfish-{build}", candidate)
            try:
                with Engine([str(candidate)]) as engine:
                    engine.search("startpos", "depth 1", timeout=60)
            except EngineError:
                continue
            if engine.name != TEACHER:
                raise OneplyError(f"The download calls itself {engine.name!r}, not {TEACHER!r}, and was not installed.")
            _record(path).write_text(f"{sha256_of(candidate)}  {path.name}\n")
            return candidate.replace(path)
    finally:
        candidate.unlink(missing_ok=True)
    raise OneplyError("No official Stockfish 16 runs here. Build Stockfish's sf_16 tag, and set STOCKFISH to it.")


def _record(program: Path) -> Path:
    """In the form that `sha256sum --check` reads. No published hash is known to compare it with."""
    return program.with_name(f"{program.name}.sha256")


def _fetch(stem: str, program: Path) -> None:
    archive = download(f"{os.environ.get('ONEPLY_STOCKFISH_URL', _RELEASE)}/{stem}.tar", f"{stem}.tar")
    try:
        # One member's bytes go to a name of our choosing, so the archive cannot write anywhere.
        with tarfile.open(archive) as tar, program.open("wb") as file:
            if (source := tar.extractfile(f"stockfish/{stem}")) is None:
                raise KeyError(stem)
            shutil.copyfileobj(source, file)
    except (tarfile.TarError, KeyError):
        raise OneplyError(f"The downloaded {archive.name} does not hold Stockfish. Run the command again.") from None
    finally:
        archive.unlink()
    program.chmod(0o755)
