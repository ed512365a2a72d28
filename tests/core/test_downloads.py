import io
import os
import platform
import tarfile
from pathlib import Path

import pytest

from oneply import OneplyError
from oneply.core.stockfish import find_stockfish
from oneply.core.stockfish_install import install_stockfish
from oneply.core.web import WebFile, download
from tests.support import faulty_stockfish

CONTENT = os.urandom(300_000)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_dropped_connection_resumes(server, ranges):
    server.drops, server.ranges = [1000, 70_000, 0], ranges
    with WebFile(server.put("file", CONTENT)) as file:
        assert file.read() == CONTENT


def test_a_failed_download_keeps_what_it_got_and_happens_once(server):
    url, server.drops = server.put("file", CONTENT), [200_000, 0, 0, 0, 0]
    with pytest.raises(OneplyError, match="Lost the connection"):
        download(url, "file")
    server.drops, server.requests = [], []
    assert download(url, "file").read_bytes() == download(url, "file").read_bytes() == CONTENT
    assert server.requests == [("/file", 199_999)]


def test_a_wrong_checksum_or_name_is_refused(server):
    with pytest.raises(OneplyError, match="checksum"):
        download(server.put("file", CONTENT), "file", sha256="0" * 64)
    with pytest.raises(OneplyError, match="404"):
        download(f"{server.url}/missing", "missing")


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
    assert [path.name for path in (tmp_path / "cache").glob("stockfish*")] == ["stockfish-16"]
    assert not (tmp_path / "stray").exists()


def test_install_refuses_another_version(release, tmp_path):
    release("x86-64-avx2", Path(faulty_stockfish(tmp_path, "name=Stockfish 16.1")).read_bytes())
    with pytest.raises(OneplyError, match="was not installed"):
        install_stockfish()
    assert not list((tmp_path / "cache").glob("stockfish*"))
