import base64
import hashlib
import os

import pytest

from oneply import OneplyError
from oneply.storage.web import WebFile, download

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


def test_the_hash_that_the_server_states_is_checked(server):
    md5 = base64.b64encode(hashlib.md5(CONTENT).digest()).decode()
    server.headers, server.drops = {"X-Goog-Hash": f"crc32c=AAAAAA==,md5={md5}"}, [1000]
    assert download(server.put("file", CONTENT), "file").read_bytes() == CONTENT
    with pytest.raises(OneplyError, match="checksum"):
        download(server.put("other", CONTENT[::-1]), "other")


def test_a_cached_copy_that_lost_its_known_hash_is_fetched_again(server):
    url, known = server.put("file", CONTENT), hashlib.sha256(CONTENT).hexdigest()
    download(url, "file", sha256=known).write_bytes(CONTENT[:-1])
    assert download(url, "file", sha256=known).read_bytes() == CONTENT
