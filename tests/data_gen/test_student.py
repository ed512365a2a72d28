"""`generate --positions N --student SPEC`."""

import json
import random
import subprocess
import sys

import chess
import msgspec
import numpy as np
import pytest

import oneply
from oneply import OneplyError, generate
from oneply.board.endgames import conversion_starts
from oneply.board.syzygy import Tablebase
from oneply.board.tokens import decode_fen
from oneply.cli.main import run
from oneply.data_gen.definition import define_job, with_chosen_positions
from oneply.data_gen.estimate import estimate_job
from oneply.data_gen.extract import positions_to_label
from oneply.data_gen.generate import run_job
from oneply.data_gen.runners.runner import Runner
from oneply.data_gen.selection import endgames, taking
from oneply.data_gen.selection.endgames import endgame_positions
from oneply.data_gen.selection.own_games import own_positions
from oneply.data_gen.selection.playing import Play
from oneply.datasets.filters import Filters
from tests.support import labels_of, random_model, write_random_games

POSITIONS = 600
PUZZLE = "r3k3/p7/8/3N4/8/8/7P/4K3 b - - 0 1,a7a6 d5c7 e8d7 c7a8"


def with_student(games, out, student, **options):
    return generate(games, out, labels="fast", student=student, positions=POSITIONS, **options)


def epds(data, split=None, fewest_pieces=0):
    boards = map(chess.Board, labels_of(data, split))
    return {board.epd() for board in boards if board.occupied.bit_count() >= fewest_pieces}


def choose(inputs, out, positions, start=None):
    job = with_chosen_positions(define_job(inputs, "fast", None, None, Filters()), positions, None)
    job = msgspec.structs.replace(job, start=start or {})
    return run_job(job, positions_to_label, out, Runner(workers=1), None)


@pytest.fixture(scope="module")
def made(games, model_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("student") / "data"
    return out, with_student(games, out, model_file, workers=1)


def test_the_manifest_names_the_student_and_counts_each_origin(made):
    out, manifest = made
    assert manifest.settings["student"]["weights_sha256"] == random_model().sha256
    assert "/" not in (out / "manifest.json").read_text()
    assert manifest.positions == sum(manifest.origins.values()) == pytest.approx(POSITIONS, rel=0.1)
    shares = {origin: count / manifest.positions for origin, count in manifest.origins.items()}
    assert shares == pytest.approx({"games": 0.22, "own games": 0.7, "endgames": 0.08}, abs=0.05)
    for fen, scores in labels_of(out).items():
        assert scores.keys() == {move.uci() for move in chess.Board(fen).legal_moves}


def test_only_the_games_origin_is_from_the_input(made, dataset):
    out, manifest = made
    from_input = len(epds(out) & epds(dataset))
    assert manifest.origins["games"] <= from_input < 1.2 * manifest.origins["games"]  # Own games start there too.


def test_an_interrupted_job_continues_to_the_same_records_with_other_workers(
    made, games, model_file, tmp_path, monkeypatch
):
    def stop(*_, **__):
        raise KeyboardInterrupt

    for step in ("oneply.data_gen.gathering.Extract", "oneply.data_gen.generate.Label"):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(step, stop)
            with_student(games, tmp_path, model_file, workers=2)
    played = {path: path.stat().st_mtime_ns for path in tmp_path.glob(f"work/{Play.subfolder}/*")}
    assert played
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("oneply.data_gen.generate.Pack", stop)
        with_student(games, tmp_path, model_file, workers=2)
    assert played == {path: path.stat().st_mtime_ns for path in played}
    assert with_student(games, tmp_path, model_file) == made[1]
    with pytest.raises(OneplyError, match="positions was 600, now 601"):
        generate(games, tmp_path, labels="fast", student=model_file, positions=601)


@pytest.mark.slow
def test_a_short_input_is_used_whole_and_counted_once(games, dataset, tmp_path, caplog):
    (broken := tmp_path / "broken.pgn").write_text('[Variant "Atomic"]\n\n1. e4 1-0\n\n1. e4 e4 1-0\n')
    manifest = choose([games, broken], tmp_path / "data", 8000)
    assert (manifest.games, manifest.skipped) == (120, {"illegal move": 1, "variant": 1})
    assert epds(tmp_path / "data", fewest_pieces=4) == epds(dataset)
    assert epds(tmp_path / "data", "test") == epds(dataset, "test")
    assert "The input gives only about" in caplog.text


def test_a_job_that_starts_in_the_middle_of_a_file_reads_it_once_round(tmp_path):
    games = write_random_games(tmp_path / "games.pgn", 10, 20)
    first = choose([games], tmp_path / "first", 200)
    second = choose([games], tmp_path / "second", 600, first.read)
    assert (0 < first.games < 10, second.games) == (True, 10)


def test_every_file_and_kind_gives_its_share_and_the_next_job_reads_on(tmp_path, monkeypatch):
    monkeypatch.setattr(taking, "MAX_CHUNK_GAMES", 7)
    text = write_random_games(tmp_path / "all", 200, 42).read_text()
    middle = text.index("[Event", len(text) // 2)
    for name, content in (("a.pgn", text[:middle]), ("b.pgn", text[middle:]), ("c.csv", f"FEN,Moves\n{PUZZLE}\n")):
        (tmp_path / name).write_text(content)
    inputs = [tmp_path / name for name in ("a.pgn", "b.pgn", "c.csv")]
    first = choose(inputs, tmp_path / "first", 600)
    assert (first.origins["puzzles"], first.origins["games"]) == (4, pytest.approx(0.46 * 600, rel=0.15))
    a, b = (mark.entries for mark in first.read.values() if mark.name != "c.csv")
    assert abs(a - b) <= 7

    inputs[0] = inputs[0].rename(tmp_path / "renamed.pgn")
    choose(inputs[:2], tmp_path / "second", 350, first.read)
    earlier, later = (epds(tmp_path / name, fewest_pieces=4) for name in ("first", "second"))
    assert len(earlier & later) < 0.03 * len(later)  # Games share their first moves.


def test_reading_that_is_interrupted_gives_the_same_records(games, tmp_path, monkeypatch):
    monkeypatch.setattr(taking, "MAX_CHUNK_GAMES", 10)
    store = taking.store_chunk

    def stop_at_the_third(folder, name, chunk):
        if name.endswith("/2"):
            raise KeyboardInterrupt
        store(folder, name, chunk)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(taking, "store_chunk", stop_at_the_third)
        choose(games, tmp_path / "interrupted", 300)
    assert choose(games, tmp_path / "interrupted", 300) == choose(games, tmp_path / "whole", 300)


def test_of_two_files_with_one_start_the_longer_is_read(tmp_path, caplog):
    for name, lines in (("a", 2000), ("b", 1500)):
        (tmp_path / f"{name}.fen").write_text(f"{chess.STARTING_FEN}\n" * lines)
    (mark,) = choose(tmp_path / "*.fen", tmp_path / "data", 20).read.values()
    assert mark.name == "a.fen"
    assert "b.fen, which starts exactly as" in caplog.text


def test_what_cannot_work_is_refused_and_leaves_nothing(games, dataset, model_file, tmp_path):
    (bad := tmp_path / "bad.pgn").write_text("1. e4 e4 1-0\n")
    oneply.export_data(dataset, tmp_path / "labels.bag")
    for inputs, options, cause in [
        (games, {"student": model_file}, "--positions"),
        (games, {"student": "random", "positions": 9}, "no model"),
        (games, {"positions": 0}, "above 0"),
        (games, {"positions": 9, "max_games": 9}, "one of them"),
        (tmp_path / "labels.bag", {"positions": 9}, "labelled already"),
        (bad, {"student": model_file, "positions": 9}, r"bad\.pgn \(illegal move"),
    ]:
        with pytest.raises(OneplyError, match=cause):
            generate(inputs, tmp_path / "out", **options)
    assert not list(tmp_path.glob("out/*"))


def test_a_dry_run_is_of_the_positions_that_were_asked_for(games, model_file, capsys):
    command = ["generate", str(games), "--labels=fast", f"--student={model_file}", "--positions=100000"]
    assert run([*command, "--dry-run", "--json"]) == 0
    cost = json.loads(capsys.readouterr().out)
    assert (cost["games"], cost["positions"]) == (120, 100_000)
    assert cost["cpu_hours"] > 100_000 * 0.004 / 3600  # The playing alone.
    assert estimate_job([games], labels="fast", positions=700)["games"] == pytest.approx(27, rel=0.2)


@pytest.mark.parametrize("target", ["action_value", "behavioral_cloning"])
def test_own_games_are_distinct_and_reach_beyond_the_opening(target):
    with oneply.load_player(random_model(target=target)) as player:
        fens = list(map(decode_fen, own_positions(player, [chess.Board()], 150, np.random.default_rng(0))))
    boards = list(map(chess.Board, fens))
    assert len({board.epd() for board in boards}) == 150
    assert np.median([board.ply() for board in boards]) > 20
    assert all(any(board.legal_moves) for board in boards)


def mates_in_one(board):
    return any(board.gives_checkmate(move) for move in board.legal_moves)


@pytest.mark.parametrize("student", [None, "random"])
def test_endgames_are_followed_to_the_mate(student):
    rng = random.Random(0)
    boards = [
        chess.Board(decode_fen(each))
        for each in endgame_positions(student and oneply.load_player(student), None, 400, rng)
    ]
    assert len(boards) == pytest.approx(400, rel=0.1)
    assert {board.occupied.bit_count() for board in boards} == {3}
    lines = sum(board.ply() == 0 for board in boards)
    assert sum(board.turn and mates_in_one(board) for board in boards) >= lines > 10


def test_an_endgame_on_which_players_are_tested_is_left_out(monkeypatch):
    tested = next(conversion_starts("KRk"))
    monkeypatch.setattr(endgames, "random_endgame", lambda *_: tested.copy())
    found = [chess.Board(decode_fen(each)).epd() for each in endgame_positions(None, None, 5, random.Random(0))]
    assert found
    assert tested.epd() not in found


@pytest.mark.real_data
def test_tables_add_their_endings(real_data):
    boards = endgame_positions(None, Tablebase(str(real_data / "syzygy")), 150, random.Random(0))
    assert 4 in {chess.Board(decode_fen(each)).occupied.bit_count() for each in boards}


def test_a_script_without_a_main_guard_runs_once(games, tmp_path):
    (script := tmp_path / "script.py").write_text(
        f"import oneply\nprint('once')\noneply.generate({str(games)!r}, 'data', labels='fast', workers=2)\n"
    )
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True) == "once\n"
