import chess
import jax
import numpy as np
import pytest
from flax import nnx
from hypothesis import example, given, settings, strategies

import oneply
from oneply.board.tokens import encode_boards, encode_moves
from oneply.model.config import PRESETS
from oneply.model.execution import Execution
from oneply.model.features.bare import view_bare_boards
from oneply.model.linear import linear
from oneply.model.network import build, count_parameters, weight_shapes
from oneply.model.norm import unit_rms
from oneply.model.runtime import jitted
from oneply.train.config import resolve_config
from tests.support import MOST_MOVES, boards, random_game, random_model

PAPER = {"9M": 8_954_240, "136M": 136_479_872, "270M": 270_730_368}


@pytest.mark.parametrize("name", PAPER)
def test_presets_have_the_papers_sizes(name):
    assert count_parameters(PRESETS[name]) == PAPER[name]
    assert count_parameters(PRESETS[f"{name}-shared"]) == pytest.approx(PAPER[name], rel=0.04)


def test_our_presets_bound_their_attention_and_the_large_ones_have_the_best_features():
    assert {name for name, config in PRESETS.items() if not config.qk_norm} == PAPER.keys()
    assert all(PRESETS[f"{name}-shared"].after_move for name in PAPER)


def test_unit_rms_has_the_plain_forms_value_and_gradient():
    def plain(vectors):
        return vectors / jax.numpy.sqrt((vectors**2).mean(axis=-1, keepdims=True) + 1e-5)

    vectors, of_outputs = np.random.default_rng(0).normal(0, 3, (2, 5, 4, 8)).astype(np.float32)
    (ours, our_gradient), (theirs, their_gradient) = (jax.vjp(each, vectors) for each in (unit_rms, plain))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
    np.testing.assert_allclose(our_gradient(of_outputs)[0], their_gradient(of_outputs)[0], atol=1e-6)


@pytest.mark.parametrize(("qk_norm", "is_bounded"), [(True, True), (False, False)])
def test_only_with_qk_norm_can_no_weights_make_large_logits(qk_norm, is_bounded):
    model = random_model(qk_norm=qk_norm)
    factors = {name: 30 if ".query." in name else 0 if name.startswith("biases") else 1 for name in model.weights}
    grown = model.with_weights(model.config, {name: factors[name] * each for name, each in model.weights.items()})
    seen = oneply.inspect("e4 e5", grown, keep=["attention_logits", "attention"])
    np.testing.assert_allclose(jax.nn.softmax(seen.attention_logits[-1]), seen.attention[-1], atol=1e-6)
    assert (max(abs(each).max() for each in seen.attention_logits) <= 8**0.5) == is_bounded


@pytest.fixture(
    scope="module", params=[{}, {"attention": "full"}, {"features": "none"}], ids=["shared", "full", "bare"]
)
def scorer(request):
    model = random_model(**request.param)

    def network(tokens, actions):
        with jax.default_matmul_precision("highest"):  # A GPU would multiply in TF32.
            return build(model.config, model.weights)(tokens, actions)

    return model, jitted(network, static_argnums=())


@settings(max_examples=12)
@given(board=boards, seed=strategies.integers(0, 1000))
@example(board=chess.Board(MOST_MOVES), seed=0)
def test_scoring_moves_together_equals_scoring_each_alone(scorer, board, seed):
    (model, network), rng = scorer, np.random.default_rng(seed)
    tokens, actions = encode_boards([board]), rng.permutation(encode_moves(board.legal_moves))

    def outputs(row):
        scores = network(tokens, row[None])
        return np.asarray(jax.nn.softmax(scores.bin_logits[0])), np.asarray(scores.policy_logits[0])

    alone, alone_policy = map(np.concatenate, zip(*(outputs(action[None]) for action in actions), strict=True))
    padded, places = rng.integers(1968, size=224).astype(np.int16), rng.permutation(224)[: len(actions)]
    padded[places] = actions
    together, policy = outputs(padded)
    np.testing.assert_allclose(together[places], alone, rtol=0, atol=1e-5)
    np.testing.assert_allclose(policy[places], alone_policy, rtol=0, atol=1e-5)

    # And through the player's path, among other positions.
    others = [random_game(seed + index, 30) for index in range(seed % 11)]
    *_, predicted = model.predict(
        encode_boards([*others, board]), [*(encode_moves(b.legal_moves) for b in others), actions]
    )
    np.testing.assert_allclose(predicted.values, alone @ ((np.arange(128) + 0.5) / 128), rtol=0, atol=1e-5)
    assert len(actions) == 1 or np.ptp(predicted.values) > 1e-4


def test_rematerialising_changes_no_gradient():
    model, board = random_model(attention="full"), random_game(0, 20)
    inputs = encode_boards([board]), encode_moves(board.legal_moves)[None, :2]

    def gradient(execution):
        return jax.jit(jax.grad(lambda w: build(model.config, w, execution)(*inputs).bin_logits.std()))(model.weights)

    plain, again = gradient(Execution()), gradient(Execution(rematerialise=True))
    assert plain["layers.0.query.kernel"].any()
    for name in plain:
        np.testing.assert_allclose(again[name], plain[name], atol=1e-5)


def test_a_mixed_layer_takes_features_that_were_computed_by_columns():
    layer = linear(96, 128, nnx.initializers.normal(), dtype="float32", rngs=nnx.Rngs(0), mixed=True)
    columns = np.random.default_rng(0).normal(size=(96, 512)).astype(np.float32)
    outputs = jax.jit(lambda columns: layer(4 * columns.T.reshape(16, 32, 96)))(columns)
    np.testing.assert_allclose(outputs.reshape(512, 128), 4 * columns.T @ layer.kernel[...], atol=0.01)


def test_mixed_precision_changes_gradients_by_rounding_alone():
    model, board = random_model(), random_game(0, 20)
    inputs = encode_boards([board]), encode_moves(board.legal_moves)[None]

    def gradient(execution):
        return jax.jit(jax.grad(lambda w: build(model.config, w, execution)(*inputs).bin_logits.std()))(model.weights)

    exact, mixed = gradient(Execution()), gradient(Execution("mixed"))
    for name in ("layers.0.query.kernel", "layers.0.up.kernel", "layers.0.down.kernel", "square_embedding.kernel"):
        assert mixed[name].dtype == np.float32
        assert 1e-4 < np.linalg.norm(mixed[name] - exact[name]) / np.linalg.norm(exact[name]) < 0.05


@settings(max_examples=10)
@given(boards)
@example(chess.Board("r3k2r/1P6/8/3pP3/8/8/8/R3K2R w Kq d6 0 1"))
def test_the_shared_form_treats_both_colours_alike(board):
    moves = list(board.legal_moves)
    swapped = [chess.Move(move.from_square ^ 56, move.to_square ^ 56, move.promotion) for move in moves]
    one, other = random_model().predict(
        encode_boards([board, board.mirror()]), [encode_moves(moves), encode_moves(swapped)]
    )
    np.testing.assert_allclose(one.values, other.values, atol=1e-6)


@pytest.mark.parametrize("rest", ["w Kq - 0 1", "w Qq d6 0 1", "w Kk d6 0 1", "w Kq d6 80 1"])
def test_the_shared_form_notices_rights_and_the_clock(rest):
    fens = [f"r3k2r/8/8/3pP3/8/8/8/R3K2R {each}" for each in ("w Kq d6 0 1", rest)]
    one, other = random_model().predict(encode_boards(map(chess.Board, fens)), [np.zeros(1, np.int16)] * 2)
    assert abs(one.distributions - other.distributions).max() > 1e-6


@settings(max_examples=10)
@given(board=boards)
def test_without_features_a_squares_input_says_nothing_of_any_other_square(board):
    board.castling_rights, board.ep_square = 0, None
    emptier = board.copy()
    emptier.remove_piece_at(taken := min(board.piece_map()))
    whole, rest = view_bare_boards(encode_boards([board, emptier]).astype(np.int32), 64).squares
    assert np.flatnonzero((whole != rest).any(axis=-1)).tolist() == [taken ^ 56 * board.turn]


def test_without_features_a_network_has_none_of_their_weights():
    shapes = weight_shapes(resolve_config("base", settings={"model.features": "none"}).model)
    assert not [name for name in shapes if any(word in name for word in ("threat", "answer", "after", "relations"))]
    assert shapes["square_embedding.kernel"] == (13 + 2 + 1 + 16, 128)
