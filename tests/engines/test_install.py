import hashlib
import io
import platform
import tarfile
from pathlib import Path

import pytest

from oneply import OneplyError
from oneply.engines.install import install_stockfish
from oneply.engines.stockfish import find_stockfish
from tests.support import faulty_stockfish


@pytest.fixture
def release(server, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")

    def publish(build, program):
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
            for name in ("../stray", f"stockfish/stockfish-ubuntu-{build}"):
                member = tarfile.TarInfo(name)
                member.size = len(program)
                tar.addfile(member, io.BytesIO(program))
        server.put(f"stockfish-ubuntu-{build}.tar", archive.getvalue())

    return publish


def test_install_takes_the_first_build_that_runs(release, server, tmp_path, monkeypatch):
    release("x86-64-avx2", b"#!/bin/sh\nkill -ILL $$\n")
    release("x86-64-modern", Path(faulty_stockfish(tmp_path, "name=Stockfish 16")).read_bytes())
    server.drops = [100]
    monkeypatch.delenv("STOCKFISH", raising=False)
    assert str(install_stockfish()) == find_stockfish()
    program, record = sorted((tmp_path / "cache").glob("stockfish*"))
    assert record.read_text() == f"{hashlib.sha256(program.read_bytes()).hexdigest()}  stockfish-16\n"
    assert not (tmp_path / "stray").exists()
    assert install_stockfish() == program
    program.write_bytes(b"something else")
    with pytest.raises(OneplyError, match="has changed since"):
        install_stockfish()


def test_install_refuses_another_version(release, tmp_path):
    release("x86-64-avx2", Path(faulty_stockfish(tmp_path, "name=Stockfish 16.1")).read_bytes())
    with pytest.raises(OneplyError, match="was not installed"):
        install_stockfish()
    assert not list((tmp_path / "cache").glob("stockfish*"))
