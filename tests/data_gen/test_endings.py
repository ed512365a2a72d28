"""A move that ends the game has its exact value, whoever labels it."""

import json

import chess
import pytest

import oneply
from oneply.board.values import mate_score
from oneply.data_gen.job import LABEL_PRESETS
from tests.support import MATE_IN_ONE, labels_of

STALEMATE = "k7/3K4/1P6/8/8/8/8/8 w - - 0 1"
ENDINGS = {
    STALEMATE: {"d7c7": 0},
    "7k/8/5K2/8/8/3Q4/8/1B6 w - - 0 1": {"d3g6": 0, "d3h7": mate_score(1)},
    "8/8/8/3k4/8/8/1r6/K1B5 w - - 0 1": {"a1b2": 0, "c1b2": 0},  # Too little is left.
    "6k1/5ppp/8/8/8/8/1Q6/R3K3 w - - 99 90": {"b2b3": 0, "a1a8": mate_score(1)},
}


def assert_exact(tmp_path, **options):
    (tmp_path / "endings.fen").write_text("\n".join(ENDINGS))
    oneply.generate(tmp_path / "endings.fen", tmp_path / "data", workers=1, **options)
    labels = labels_of(tmp_path / "data")
    assert {fen: {move: labels[fen][move] for move in exact} for fen, exact in ENDINGS.items()} == ENDINGS


@pytest.mark.parametrize("preset", [each for each in LABEL_PRESETS if each != "paper"])
def test_from_every_preset(preset, tmp_path):
    assert_exact(tmp_path, labels=preset)


@pytest.mark.parametrize(
    "teacher", ["stockfish:depth=1", "stockfish:nodes=1", "stockfish:each=0.001", "MODEL:rules=paper"]
)
def test_from_every_teacher(teacher, model_file, tmp_path):
    assert_exact(tmp_path, teacher=teacher.replace("MODEL", str(model_file)))


def test_from_a_stockfish_player():
    with oneply.load_player("stockfish:depth=1") as player:
        (evaluation,) = player.evaluate([STALEMATE])
    assert evaluation.win_probabilities[evaluation.moves.index(chess.Move.from_uci("d7c7"))] == 0.5


def test_a_listed_evaluation_does_not_cap_it(tmp_path):
    line = {"fen": " ".join(MATE_IN_ONE.split()[:4]), "evals": [{"depth": 9, "pvs": [{"cp": 300, "line": "a1a7"}]}]}
    (tmp_path / "evals.jsonl").write_text(json.dumps(line))
    oneply.generate(tmp_path / "evals.jsonl", tmp_path / "data", workers=1)
    assert labels_of(tmp_path / "data")[MATE_IN_ONE]["a1a8"] == mate_score(1)
