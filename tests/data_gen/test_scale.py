"""Reading in pieces and merging in passes change nothing but the cost."""

import gzip
import itertools
import random
import struct
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, strategies

from oneply import Filters, OneplyError, generate
from oneply.bench import scale
from oneply.board.pgn import format_game, split_games
from oneply.board.pgn_splitter import find_game_start
from oneply.data_gen import deduplicate, pieces, reading
from oneply.data_gen.chunks import load_chunk
from oneply.data_gen.definition import define_job
from oneply.data_gen.folder import Folder
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.sorted_files import write_sorted
from oneply.data_gen.sources import read_entries
from oneply.datasets.exclusions import Exclusions
from oneply.datasets.positions import Positions
from oneply.storage.files import read_lines, zstd
from oneply.storage.places import files_under
from oneply.storage.slices import read_slice
from tests.board.pgn_layouts import random_file
from tests.support import random_game

QUOTING = '[Event "a"]\n\n1. e4 { as in 1-0\n\n[Event "b"]\n\n1. d4 0-1\n\n} e5 (1... c5 *\n\n[Event "c"]\n) 1-0\n\n'
GAMES = [
    format_game(random_game(seed, 4), {"Round": str(seed), "WhiteElo": "1500", "BlackElo": str(900 + 200 * (seed % 3))})
    for seed in range(300)
]


def as_pzstd(content, frame_bytes):
    frames = (zstd.compress(content[start : start + frame_bytes]) for start in range(0, len(content), frame_bytes))
    return b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)


@pytest.fixture(scope="module", autouse=True)
def _small_scale():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("oneply.board.pgn_splitter._CONTEXT", 1500)
        patch.setattr("oneply.storage.slices.PROBE_BYTES", 3000)
        patch.setattr(pieces, "PIECE_BYTES", 1000)
        yield


@pytest.fixture(scope="module")
def layouts():
    return [f"{random_file(seed)[1]}\n\n" for seed in range(20)]


@given(strategies.integers(0, 10**6), strategies.integers(100, 3000), strategies.sampled_from([0, 50, 4000]))
def test_slices_hold_each_game_once_whatever_the_layout(tmp_path_factory, layouts, seed, step, frame_bytes):
    rng = random.Random(seed)
    texts = [rng.choice([QUOTING, *GAMES[:3], rng.choice(layouts)]) for _ in range(25)]
    path = tmp_path_factory.mktemp("slices") / ("games.pgn.zst" if frame_bytes else "games.pgn")
    content = "".join(texts).encode()
    content = as_pzstd(content, frame_bytes) if frame_bytes else content
    path.write_bytes(content := content[: len(content) - rng.choice([0, 0, 7])])
    slices = [
        read_slice(str(path), start, step, len(content), find_game_start) for start in range(0, len(content), step)
    ]
    assert [game for lines in slices for game in split_games(lines)] == list(split_games(read_lines(path)))


def reader_of(source, out, workers=1):
    job = define_job(source, "fast", None, None, Filters(min_rating=1000))
    return reading.Reader(job, Folder(str(out)), Runner(workers=workers)), job


def entries_of(reader, out):
    return [load_chunk(Folder(str(out)), name).entries for name in reader.chunks]


@pytest.fixture
def dump(tmp_path):
    (path := tmp_path / "games.pgn.zst").write_bytes(as_pzstd("".join(GAMES).encode(), 1500))
    return path


@pytest.mark.parametrize("calls", [[None], [150, 1, 20], [199, 1, 1], [3, None]])
def test_pieces_give_the_games_and_counts_of_one_stream(dump, tmp_path, calls):
    reader, job = reader_of(dump, tmp_path / "out")
    for wanted in calls:
        reader.read(wanted)
    skipped = Counter()
    expected = list(
        itertools.islice(read_entries(job.sources[0], job.filters, skipped), None if None in calls else sum(calls))
    )
    assert list(itertools.chain(*entries_of(reader, tmp_path / "out"))) == expected
    assert reader.skipped == skipped
    assert any("ahead" in name for name in reader.chunks)


def test_a_download_continues_where_it_stopped_with_the_same_chunks(dump, server, tmp_path, monkeypatch):
    url = server.put("games.pgn.zst", dump.read_bytes())
    (undisturbed := reader_of(url, tmp_path / "whole")[0]).read(190)

    def failing_late(job, piece, skipped):
        if piece[0].start >= 6000:
            raise KeyboardInterrupt
        return pieces.read_piece(job, piece, skipped)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("oneply.data_gen.chunks.read_piece", failing_late)
        reader_of(url, tmp_path / "out")[0].read(190)
    server.requests.clear()
    continued, _ = reader_of(url, tmp_path / "out")
    assert min(first for _, first in server.requests) == 6000
    assert entries_of(continued, tmp_path / "out") == entries_of(undisturbed, tmp_path / "whole")


def test_what_cannot_be_entered_is_one_piece(dump, server, tmp_path):
    text = "".join(GAMES).encode()
    (tmp_path / "a.pgn.gz").write_bytes(gzip.compress(text))
    (tmp_path / "b.pgn.zst").write_bytes(zstd.compress(text))
    server.ranges = False
    names = [tmp_path / "a.pgn.gz", tmp_path / "b.pgn.zst", server.put("c.pgn", text)]
    divided = pieces.divide(define_job(names, "fast", None, None, Filters()).sources)
    assert [[(part.source, part.step) for part in piece] for piece in divided] == [
        [(index, None)] for index in range(3)
    ]


def test_the_driver_reads_what_the_workers_cannot_see(dump, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "files_under", lambda _: {})
    reader, _ = reader_of(dump, tmp_path / "out")
    reader.read(None)
    assert sum(map(len, entries_of(reader, tmp_path / "out"))) == 200
    assert not any("ahead" in name for name in reader.chunks)


def test_workers_that_share_the_reading_write_the_same_shards(tmp_path, monkeypatch):
    (path := tmp_path / "many.fen").write_text("".join(f"{random_game(seed, 9).fen()}\n" for seed in range(90)))
    shared = generate(path, tmp_path / "shared", labels="fast", workers=2)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 10**6)
    assert generate(path, tmp_path / "alone", labels="fast", workers=1) == shared


def merged(folder, sizes):
    """Of chunks of made-up boards, most of which come again with other clocks."""
    rng, runs = np.random.default_rng(0), []
    pool = rng.integers(0, 20, (sum(sizes) // 2 + 1, 77), np.uint8)
    for index, size in enumerate(sizes):
        boards = pool[rng.integers(len(pool), size=size)]
        boards[:, -3:] = index % 10
        rows = Positions(boards, np.zeros(size, np.uint8), *np.empty((2, 0), np.int16))
        splits = [rows.between(0, size * 9 // 10).regrouped(), rows.between(size * 9 // 10, size).regrouped()]
        write_sorted(folder, f"chunks/{index}", splits, {})
        runs.append(deduplicate.SortedRun([f"chunks/{index}"], size))
    deduplicate.store_excluded(folder, Exclusions())
    for stage in (passes := deduplicate.merge_passes(folder, runs)):
        Runner(workers=1).run(stage)
    return folder.summaries(map(stage.unit_name, stage.units)), len(passes)


def test_several_passes_write_the_buckets_of_one(tmp_path, monkeypatch):
    sizes = [0, 0, 0, *random.Random(0).choices(range(300), k=17)]
    monkeypatch.setattr(deduplicate, "BUCKET_POSITIONS", 400)
    buckets, _ = merged(Folder(str(tmp_path / "one")), sizes)
    monkeypatch.setattr(deduplicate, "MOST_RUNS", 3)
    assert merged(Folder(str(tmp_path / "three")), sizes) == (buckets, 3)


@pytest.mark.slow
def test_requests_and_bytes_grow_in_step_with_the_input(tmp_path, monkeypatch):
    monkeypatch.setattr(deduplicate, "BUCKET_POSITIONS", 60_000)
    monkeypatch.setattr(deduplicate, "MOST_RUNS", 6)
    requests = {}
    for chunks in (9, 36):
        merged(folder := scale.MeteredFolder(str(tmp_path / str(chunks))), [60_000] * chunks)
        assert sum(folder.requests()) < 3 * sum(files_under(folder.path("chunks")).values())
        requests[chunks] = len(folder.requests())
    assert requests[36] < 8 * requests[9]  # One pass would make sixteen times as many.


def test_all_of_chessbench_takes_two_passes_of_few_files_a_unit():
    runs = [deduplicate.SortedRun([str(index)], 2_000_000) for index in range(7650)]
    first, last = deduplicate.merge_passes(Folder("unused"), runs)
    assert len(first.units) == len(last.units) == 15_300
    assert max(map(len, (*first.groups, *last.groups))) <= deduplicate.MOST_RUNS


def test_a_small_first_file_is_no_reason_to_read_far_ahead(dump, tmp_path):
    (first := tmp_path / "none.pgn").write_text("\n")
    reader, _ = reader_of([first, dump], tmp_path / "out")
    reader.read(5)
    assert len(list((tmp_path / "out/work/chunks").iterdir())) == 1


def test_a_url_that_changes_between_slices_is_refused(dump, server, tmp_path):
    reader, _ = reader_of(server.put("games.pgn.zst", dump.read_bytes()), tmp_path / "out")
    server.put("games.pgn.zst", dump.read_bytes() * 2)
    with pytest.raises(OneplyError, match="has changed"):
        reader.read(None)
