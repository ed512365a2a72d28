import json
import subprocess
import sys

import pytest

from oneply.cli.main import run
from tests.eval.test_puzzles import HEADER, ROWS
from tests.support import MATE_IN_ONE, write_rated_games
from tests.train.support import command


@pytest.fixture
def call(capsys):
    def result_of(*arguments):
        assert run([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return result_of


def test_the_whole_path(call, games, tmp_path):
    data, folder, model = tmp_path / "data", tmp_path / "run", tmp_path / "model.oneply"
    made = call("generate", games, "--out", data, "--labels", "fast", "--max-games", 100, "--workers", 1)
    assert (made["games"], made["skipped"]) == (100, {})
    assert call("data", "info", data)["engine"] == call("data", "verify", data)["engine"] == made["engine"]
    assert (
        call("data", "export", data, "--to", tmp_path / "all.csv")["records"]
        == made["action_values"]
        > made["positions"]
    )
    trained = call(*(word for word in command(data, folder, 5) if word != "--json"))
    assert (trained["step"], trained["loss"] > 0, trained["parameters"] > 0) == (5, True, True)
    weights = call("export", folder, "--to", model)["weights_sha256"]

    analysis = call(
        "analyse", MATE_IN_ONE, "--player", model, "--svg", tmp_path / "a.svg", "--plot", tmp_path / "a.png"
    )
    assert analysis["moves"][0] == {"uci": "a1a8", "san": "Ra8#", "win_probability": 1, "move_probability": None}
    assert call("analyse", "--player", "random")["moves"][0]["win_probability"] is None
    (tmp_path / "puzzles.csv").write_text(HEADER + ROWS + "bad,row\n")
    puzzles = call(
        "puzzles", tmp_path / "puzzles.csv", "--player", folder, "--player", "random", "--plot", tmp_path / "p.png"
    )
    assert (puzzles["total"], puzzles["skipped"], puzzles["accuracy"]) == (2, 1, puzzles["solved"] / 2)
    assert (puzzles["player"]["rules"], puzzles["player"]["weights_sha256"], len(puzzles["results"])) == (
        "paper",
        weights,
        2,
    )
    assert {"positions", "action_accuracy", "kendall_tau", "mean_absolute_error"} < call(
        "metrics", data, "--player", model
    ).keys()
    ratings = call("tournament", model, "random", "--games", 2, "--pgn", tmp_path / "games.pgn")["ratings"]
    assert ratings == call("elo", tmp_path / "games.pgn")["ratings"]
    assert {"name", "elo", "plus", "minus", "games"} < ratings[0].keys()
    assert all((tmp_path / name).stat().st_size > 1000 for name in ("a.svg", "a.png", "p.png"))


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("data info {data}", "action values"),
        ("generate {games} --dry-run --labels fast", "cpu hours"),
        ("train {data} --preset 9M --dry-run", "8,954,240"),
        ("analyse e4 e5 Qh5 Nc6 Bc4 Nf6 --player {model}", "Qxf7#"),
        ("analyse e4 e5 Qh5 Nc6 Bc4 Nf6 --player stockfish:depth=4 --annotate {tmp}/out.pgn", "blunder"),
        ("puzzles {tmp}/puzzles.csv --player stockfish:depth=4", "95% interval"),
        ("tournament stockfish:depth=3 random --games 2 --pgn {tmp}/games.pgn", "+2 =0 -0"),
        ("ladder --player random --games 1 --levels 2500 2600 --seconds 0.01 --pgn {tmp}/games.pgn", "not a FIDE"),
    ],
)
def test_output_for_people(arguments, shown, dataset, games, model_file, tmp_path, capsys):
    (tmp_path / "puzzles.csv").write_text(HEADER + ROWS)
    assert (
        run([word.format(data=dataset, games=games, model=model_file, tmp=tmp_path) for word in arguments.split()]) == 0
    )
    assert shown in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("puzles", "puzzles"),
        ("generate {games} --out {tmp}/d --lables fast", "--labels"),
        ("generate {games} --out {tmp}/d --workers 2 -- --runner=DaskRunner", "this machine"),
        ("generate {games} --labels fast --out {games}/below", "Not a directory"),
        ("data info {tmp}/missing", "does not exist"),
        ("train {tmp} --out {tmp}/r", "neither a dataset"),
        ("train {tmp} --out {tmp}/r --preset 10M", "9M"),
        ("analyse 8/8/8/8/8/8/8/9 --player random", "Not a FEN"),
        ("analyse --player {games}", "not a model file"),
        ("puzzles {tmp}/missing.csv --player random", "No such file"),
        ("puzzles {games} --player random --plot {tmp}/plot.gif", ".png"),
        ("puzzles {tmp}/missing.csv --player random --outcomes {games}/below.csv", "Cannot write"),
        ("human match {games} --player random", "no rating: 120"),
        ("human personalise {games} --to {tmp}/me", "--name"),
        ("tactics explain --move e5", "not one legal move"),
        ("tactics measure {tmp} --player random", "no PGN file"),
        ("selfplay --out {tmp}/s --search 1", "at least 2"),
        ("tournament random --games 2 --pgn {tmp}/g.pgn", "two players"),
        ("generate {games} --out {tmp}/d --labels fast --depth 3", "one of them"),
        ("human identify {games} --models a b --judge default", "--mistakes"),
        ("export random --to {tmp}/m.oneply", "without weights"),
        ("bench input --player human", "no --player"),
        ("elo {games} --anchor 1500", "NAME=ELO"),
        ("analyse {games} --player random --game 100000000000000000000", "at most"),
        ("generate {games} --out {tmp}/d --workers 5000", "at most 1,024"),
        ("selfplay --out {tmp}/s --games 2000000", "at most 1,000,000"),
        ("ladder --player random --seconds 0 --pgn {tmp}/g.pgn", "--seconds"),
        ("tournament random random:seed=1 --games 2 --pgn {games}/below.pgn", "Cannot write"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(arguments, cause, games, tmp_path, capsys):
    assert run([word.format(games=games, tmp=tmp_path) for word in arguments.split()]) == 2
    output, errors = capsys.readouterr()
    assert (output, cause in errors, len(errors.splitlines()) <= 2) == ("", True, True), errors


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from oneply.cli.main import run; run(['--help']); run(['train', '--help'])", "jax apache_beam"),
        ("import oneply.cli.uci, oneply.play.uci.protocol", "jax apache_beam cyclopts"),
        ("import oneply; oneply.generate", "jax"),
        ("import oneply; oneply.train_model, oneply.play_tournament", "apache_beam"),
    ],
)
def test_each_stage_imports_only_what_it_needs(code, absent):
    script = f"{code}\nimport sys; print('loaded:', [name for name in {absent.split()} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("loaded: []\n")


def test_people_and_tactics(call, games, tmp_path):
    rated = write_rated_games(tmp_path / "rated.pgn", 5, lambda moves: moves[0])
    assert call("human", "prepare", rated, "--out", tmp_path / "moves", "--workers", 1)["positions"] == 120
    matched = call(
        "human", "match", rated, "--player", "human", "--player", "human:elo=900", "--plot", tmp_path / "m.png"
    )
    assert (matched["positions"], list(matched["by_rating"]), 0 <= matched["accuracy"] < 0.5) == (70, ["1500"], True)
    assert [each["player"]["elo"] for each in matched["results"]] == ["each mover's", 900]
    moves = call("analyse", MATE_IN_ONE, "--player", "human", "--explain")["moves"]
    assert sum(move["move_probability"] for move in moves) == pytest.approx(1)
    assert {move["uci"] for move in moves if move["tactics"]} == {"a1a7", "a1a8"}
    (own := tmp_path / "own.lp").write_text("gives_check(M) :- checks(M).")
    moves = call("analyse", MATE_IN_ONE, "--tactic-rules", own)["moves"]
    assert [move["uci"] for move in moves if move["tactics"]] == ["a1a8"]
    assert call("tactics", "explain", MATE_IN_ONE)["tactics"][-1]["name"] == "can_check"
    measured = call("tactics", "measure", games, "--max-games", 1)["tactics"]
    assert all({"name", "coverage", "divergence"} < each.keys() for each in measured)
    learned = call("tactics", "learn", games, "--positions", 60, "--max-rules", 1, "--length", 1)
    assert learned["rules"][0]["english"].startswith("Play a move that")
