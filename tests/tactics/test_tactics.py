import chess
import numpy as np
import pytest
from hypothesis import given, strategies

from oneply import OneplyError, explain_moves, learn_tactics, load_player, measure_tactics
from oneply.logic import grounder
from oneply.logic.rules import load_rules, parse_rules
from oneply.tactics.induction import Examples, induce
from oneply.tactics.matching import fit_rules
from oneply.tactics.measurement import score_tactic
from oneply.tactics.samples import Valued
from tests.support import random_game


@pytest.mark.parametrize(
    ("position", "move", "names"),
    [
        ("r3k3/8/8/1N6/8/8/8/4K3 w - - 0 1", "b5c7", {"can_threat", "can_check", "can_fork"}),
        ("e4 e5 Nf3 d6 Nc3 Nc6", "f1b5", {"can_threat", "pin"}),
        ("4k3/8/4r3/8/3P4/8/8/4RK2 w - - 0 1", "d4d5", {"can_threat", "pin"}),
        ("8/8/8/1q2k3/8/8/8/K6R w - - 0 1", "h1h5", {"can_threat", "can_check", "skewer"}),
        ("4k3/8/8/8/4N3/8/8/4R1K1 w - - 0 1", "e4c3", {"discovered_threat", "discovered_check"}),
        ("startpos", "e2e4", set()),
    ],
)
def test_the_classic_tactics(position, move, names):
    assert {tactic.name for tactic in explain_moves(position)[move]} == names


def test_an_explanation_names_the_pieces():
    fork = explain_moves("4k3/8/8/8/1n6/8/8/R3K3 b - - 0 1")["b4c2"][-1]
    assert str(fork) == "can_fork (black knight on c2, white rook on a1, white king on e1)"


def test_the_vocabulary_agrees_with_python_chess():
    text = """check(M) :- checks(M). take(M) :- captures(M, S), theirs(now, S). mate(M) :- mates(M).
        hang(M) :- move(M, _, T), attacked(M, T), loose(M, T).
        was_pinned(M) :- move(M, F, _), behind(now, S, F, K), theirs(now, S), piece(now, K, us, king)."""
    boards = [random_game(seed, 3 * seed) for seed in range(50)]
    boards += map(chess.Board, ["6k1/5ppp/8/3pP3/8/8/8/R3K3 w - d6 0 2", "4k3/4r3/8/8/8/8/4R3/4K3 w - - 0 1"])
    for board, fits in zip(boards, fit_rules(parse_rules(text, "test"), boards), strict=True):
        for move in list(board.legal_moves):
            expected = {"take": board.is_capture(move), "was_pinned": board.is_pinned(board.turn, move.from_square)}
            board.push(move)
            attacked, defended = (board.is_attacked_by(side, move.to_square) for side in (board.turn, not board.turn))
            expected |= {"check": board.is_check(), "mate": board.is_checkmate(), "hang": attacked and not defended}
            board.pop()
            assert {name: move in fits.get(name, ()) for name in expected} == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a(M) :- checks(M).\n\nb(M) :- checks(M) checks(M).", "line 3: syntax error"),
        ("a(M) :- checks(M)", "line 1: syntax error"),
        ("a(M) :- checks(M).\nb(M) :- “checks”(M).", "line 2: "),
        ("% naïve\na(M) :- check(M).", "line 2: Unknown predicate 'check/1'. Did you mean 'checks/1'"),
        ("a(M) :- not checks(M).", "line 1: nothing says what M may be"),
        ("checks(M) :- mates(M).", "has a meaning already"),
        ("\n#script (python)\nprint(1)\n#end.", "line 2: rules cannot use #script"),
        ('#include "other.lp".', "cannot use #include"),
        ("a(M) :- checks(M), 1 = @f(M).", "cannot call functions"),
        ("{ a(M) } :- checks(M).", "only rules with one head"),
        ("% nothing\n", "defines no tactic"),
        ("a(T) :- move(_, _, T).", "is not a move"),
        ("a(M) :- move(M, _, _), not b(M). b(M) :- move(M, _, _), not a(M).", "no single answer"),
        ("#show a/1. n(0). n(X + 1) :- n(X). a(M) :- move(M, _, _), n(5).", "were stopped"),
    ],
)
def test_a_bad_rule_file_is_explained(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(grounder, "SECONDS_A_POSITION", 1)
    (tmp_path / "rules.lp").write_text(text)
    with pytest.raises(OneplyError, match=cause):
        explain_moves("startpos", rules=tmp_path / "rules.lp")


def test_the_papers_divergence_grows_with_suggestions_and_the_normalised_one_does_not():
    moves = list(chess.Board().legal_moves)[:5]
    position = Valued(chess.Board(), moves, np.array([0.6, 0.5, 0.5, 0.5, 0.5]), "win probability")
    one, four = (score_tactic("a", [position] * 2, [moves[1:last], []], np.random.default_rng(0)) for last in (2, 5))
    assert (one.coverage, one.divergence, one.centipawn_divergence) == pytest.approx((0.5, 0.1, 110))
    assert four.divergence == pytest.approx(0.1 * (1 + 1 / np.log2(3) + 0.5))
    assert (four.normalised_divergence, four.random_divergence) == pytest.approx((0.1, 0.08))


@pytest.mark.parametrize(
    ("spec", "unit"),
    [("stockfish:depth=1", "win probability"), ("human:elo=1100", "move probability"), ("random", "first choice")],
)
def test_any_player_is_a_reference(games, spec, unit):
    with load_player(spec) as player:
        report = measure_tactics(player, games, max_games=3, positions=40)
    assert [each.name for each in report.tactics] == [*load_rules().names, "random"]
    assert (report.unit, report.positions, report.sampled_from, report.tactics[-1].coverage) == (unit, 40, 72, 1)
    assert report.tactics[-1].divergence > 0


@given(strategies.integers(0, 1000))
def test_a_planted_rule_is_found(seed):
    holds = np.random.default_rng(seed).random((3000, 8)) < 0.3
    examples = Examples(np.hstack([holds, ~holds]), 1.0 - (holds[:, 2] & ~holds[:, 5]), np.arange(3000) // 10)
    assert [set(clause) for clause in induce(examples, 3, 3, 0.5)] == [{2, 8 + 5}]


@pytest.mark.slow
def test_learned_rules_beat_random_moves_and_mean_what_they_say(dataset, tmp_path):
    result = learn_tactics(dataset, tmp_path / "rules.lp", max_rules=2, length=2, coverage=0.3, positions=150)
    assert result.together.normalised_divergence < 0.75 * result.together.random_divergence
    for number, rule in enumerate(result.rules, 1):
        move = chess.Board(rule.example_fen).parse_san(rule.example_move).uci()
        explained = explain_moves(rule.example_fen, rules=tmp_path / "rules.lp")
        assert f"rule_{number}" in [each.name for each in explained[move]]
        assert f"% {rule.english}\n{rule.logic}" in (tmp_path / "rules.lp").read_text()
