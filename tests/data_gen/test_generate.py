import gzip
import json
import os
import shutil

import chess
import numpy as np
import pytest
from hypothesis import given, strategies

from oneply import Filters, OneplyError, export_data, generate, open_data
from oneply.board.pgn import format_game, is_test_game
from oneply.board.values import win_probability
from oneply.data_gen.estimate import estimate_job
from oneply.data_gen.units import UnitLayout
from oneply.engines.stockfish import Search
from oneply.storage.claims import claim_folder
from oneply.storage.files import zstd
from tests.support import MATE_IN_ONE, faulty_stockfish, labels_of, random_game


def epds(board):
    board = board.copy()
    found = {board.epd()}
    while board.move_stack:
        board.pop()
        found.add(board.epd())
    return found


def stored_epds(data, split=None):
    return {chess.Board(fen).epd() for fen in labels_of(data, split)}


def fast(inputs, out, **options):
    return generate(inputs, out, labels="fast", **options)


def test_each_position_is_stored_once_and_test_shares_nothing_with_train(dataset):
    played = [random_game(seed, 24) for seed in range(120)]
    train, test = (
        set().union(*(epds(game) for game in played if is_test_game(game) == held)) for held in (False, True)
    )
    assert train & test
    assert (stored_epds(dataset, "train"), stored_epds(dataset, "test")) == (train, test - train)
    assert open_data(dataset).manifest.positions == len(train | test)
    for fen, scores in labels_of(dataset).items():
        assert scores.keys() == {move.uci() for move in chess.Board(fen).legal_moves}


def test_positions_are_mixed(dataset):
    plies = [chess.Board(fen).ply() for fen in labels_of(dataset, "train")]
    assert abs(np.corrcoef(plies[1:], plies[:-1])[0, 1]) < 0.1


def test_two_workers_write_the_same_records_as_one(games, dataset, tmp_path):
    assert fast([games], tmp_path / "two", workers=2).shards == open_data(dataset).manifest.shards


def test_a_beam_pipeline_writes_the_same_records(games, dataset, tmp_path):
    options = ["--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner", "--direct_running_mode=in_memory"]
    assert fast([games], tmp_path / "beam", beam_options=options).shards == open_data(dataset).manifest.shards


def test_many_chunks_buckets_and_shards_hold_the_same_positions(games, dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("oneply.data_gen.chunks.MAX_CHUNK_GAMES", 70)
    monkeypatch.setattr("oneply.data_gen.deduplicate.BUCKET_POSITIONS", 600)
    monkeypatch.setattr("oneply.data_gen.units.SHARD_POSITIONS", 1000)
    assert len(fast([games], tmp_path / "many", workers=1).shards) == 4
    for split in ("train", "test"):
        assert list(labels_of(tmp_path / "many", split)) == list(labels_of(dataset, split))


@given(strategies.lists(strategies.tuples(*[strategies.integers(0, 3_000_000)] * 2), min_size=1, max_size=4))
def test_a_plan_covers_every_row_once(sizes):
    made = UnitLayout.of([{"train": train, "test": test} for train, test in sizes], Search(depth=4))
    ends = dict.fromkeys(range(len(sizes)), 0)
    for _, split, units in made.shards():
        for span in map(made.rows, units):
            assert (span.split, span.start) == (split, ends[span.bucket])
            assert 0 < span.stop - span.start <= made.size
            ends[span.bucket] = span.stop
    assert list(ends.values()) == list(map(sum, sizes))


def tagged(seed, **tags):
    return format_game(random_game(seed, 6), {"WhiteElo": "1500", "BlackElo": "1600", "TimeControl": "180+2"} | tags)


def test_every_game_is_accepted_or_counted_and_the_limit_counts_accepted_ones(tmp_path):
    rejected = {
        "variant": tagged(1, Variant="Chess960"),
        "bot": tagged(2, WhiteTitle="BOT"),
        "rating": tagged(3, BlackElo="900"),
        "no rating": tagged(4, WhiteElo="?"),
        "time control": tagged(5, TimeControl="60+0"),
        "illegal move": tagged(6).replace("3. ", "3. Kh8 "),
        "no moves": tagged(7).split("1. ")[0] + "0-1\n\n",
    }
    (path := tmp_path / "games.pgn").write_text("".join([tagged(10), *rejected.values(), *map(tagged, (11, 12, 13))]))
    filters = Filters(min_rating=1000, speeds=("blitz",), bots=False)
    manifest = fast([path], tmp_path / "data", max_games=3, filters=filters)
    assert (manifest.games, manifest.skipped) == (3, dict.fromkeys(rejected, 1))
    assert stored_epds(tmp_path / "data") == set().union(*(epds(random_game(seed, 6)) for seed in (10, 11, 12)))


def test_folders_patterns_position_lists_and_exclusions(tmp_path):
    (inputs := tmp_path / "in" / "deeper").mkdir(parents=True)
    (inputs / "a.EPD.gz").write_bytes(gzip.compress(f'{chess.Board().epd()} bm e4; id "start";\n'.encode()))
    after_e4, mated = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1", "R5k1/5ppp/8/8/8/8/8/4K3 b - - 1 1"
    (tmp_path / "b.fen").write_text(f"# mine\n{MATE_IN_ONE}\n\nnonsense\n{mated}\n{after_e4}\n")
    (tmp_path / "puzzles.csv").write_text(f"PuzzleId,FEN,Moves\n1,{chess.STARTING_FEN},e2e4 e7e5\n")
    manifest = fast([tmp_path / "in", tmp_path / "*.fen"], tmp_path / "data", exclude=[tmp_path / "puzzles.csv"])
    assert list(labels_of(tmp_path / "data")) == [MATE_IN_ONE]
    assert (manifest.games, manifest.skipped) == (3, {"finished position": 1, "illegal position": 1})
    assert manifest.positions_left_out["excluded"] == 2


def test_a_lichess_month_is_streamed_only_as_far_as_needed(games, server, tmp_path):
    content = zstd.compress(games.read_bytes()) + zstd.compress(os.urandom(40_000_000))
    server.put("standard/lichess_db_standard_rated_2013-01.pgn.zst", content)
    server.drops = [2000]
    manifest = fast(["lichess:2013-01"], tmp_path / "data", max_games=5)
    assert (manifest.games, manifest.skipped) == (5, {})
    assert server.sent < len(content) / 2


def test_a_cut_off_file_gives_its_whole_games_and_a_warning(tmp_path, caplog):
    (path := tmp_path / "cut.pgn").write_text(tagged(1) + tagged(2)[:-12])
    manifest = fast([path], tmp_path / "data")
    assert (manifest.games, manifest.skipped) == (1, {"cut off": 1})
    assert "is cut off" in caplog.text


def test_bags_regroup_into_the_same_labels_without_an_engine(dataset, tmp_path):
    export_data(dataset, tmp_path / "set@3_data.bag")
    generate([tmp_path / "set@3_data.bag"], tmp_path / "data", stockfish="/no/such/engine")

    def chances(data, split=None):
        return {
            (fen, move): float(win_probability(np.array(s)))
            for fen, row in labels_of(data, split).items()
            for move, s in row.items()
        }

    assert chances(tmp_path / "data") == chances(dataset, "train")


def test_exported_labels_come_back_in_their_splits_and_bad_rows_are_counted(dataset, tmp_path):
    export_data(dataset, path := tmp_path / "labels.parquet")
    (tmp_path / "more.csv").write_text(f"FEN;Move;Win_Probability\n{MATE_IN_ONE};a1a8;1\n{MATE_IN_ONE};a1b2;1\n")
    assert generate(path, tmp_path / "back", stockfish="/no/such/engine", workers=1).skipped == {}
    for split in ("train", "test"):
        assert labels_of(tmp_path / "back", split) == labels_of(dataset, split)
    manifest = generate(tmp_path / "more.csv", tmp_path / "more")
    assert (manifest.action_values, manifest.skipped) == (1, {"illegal move": 1})


def test_other_settings_or_another_engine_are_refused(games, dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    assert fast([games], copy) == open_data(dataset).manifest
    with pytest.raises(OneplyError, match=r"search\.depth was 1, now 6"):
        generate([games], copy)
    with pytest.raises(OneplyError, match=r"engine was Stockfish .*, now Other 1"):
        fast([games], copy, stockfish=faulty_stockfish(tmp_path, "name=Other 1"))


def test_bad_input_is_refused_and_leaves_nothing(games, tmp_path):
    (tmp_path / "empty.pgn").write_text("just words\n")
    (tmp_path / "notes.txt").write_text("mine")
    for inputs, options, cause in [
        ([tmp_path / "missing.pgn"], {}, "Found no file"),
        ([tmp_path / "notes.txt"], {}, "not a kind of input"),
        (["lichess:2013"], {}, "not a month"),
        (["lichess:2013-01"], {}, "404"),
        ([games], {"exclude": [tmp_path / "notes.txt"]}, "no header"),
        ([tmp_path / "empty.pgn"], {}, "no usable games"),
        ([games], {"stockfish": "/no/such/engine"}, "No Stockfish"),
        ([games], {"max_games": 0}, "above 0"),
    ]:
        with pytest.raises(OneplyError, match=cause):
            fast(inputs, tmp_path / "out", **options)
    assert not list(tmp_path.glob("out/*"))
    for taken in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(OneplyError, match="something else"):
            fast([games], taken)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_dry_run_is_close(games, dataset):
    estimate, manifest = estimate_job([games], labels="fast"), open_data(dataset).manifest
    assert (estimate["games"], estimate["positions"], estimate["files"]) == (120, manifest.positions, 3)
    assert estimate["bytes"] == pytest.approx(sum(path.stat().st_size for path in dataset.iterdir()), rel=0.2)


def test_a_folder_takes_one_job_at_a_time(games, tmp_path):
    with claim_folder(tmp_path), pytest.raises(OneplyError, match="Another command"):
        generate(games, tmp_path, labels="fast")
    assert generate(str(games), tmp_path, labels="fast", max_games=1, workers=1).games == 1


def test_a_dataset_from_before_a_setting_existed_counts_as_finished(games, dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "data")
    manifest = json.loads((copy / "manifest.json").read_text())
    del manifest["settings"]["sharp"]
    (copy / "manifest.json").write_text(json.dumps(manifest))
    assert generate(games, copy, labels="fast").positions == manifest["positions"]
