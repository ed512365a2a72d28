import chess
import numpy as np
import pytest

import oneply
from oneply import OneplyError, replace_activation
from oneply.board.values import bin_centres, value_to_probability
from oneply.model.model import Model
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from tests.support import MOST_MOVES, random_model

BLACK_TO_MOVE = "r1bqk2r/pppp1ppp/2n2n2/2b1p3/2B1P3/3P1N2/PPP2PPP/RNBQ1RK1 b kq - 0 5"
EVERYTHING = ("inputs", "attention", "head_outputs", "neurons", "hidden")


@pytest.fixture(scope="module", params=["shared", pytest.param("full", marks=pytest.mark.slow)])
def model(request):
    return random_model(attention=request.param)


def played(model, fen):
    player = NetworkPlayer("it", model, NetworkOptions(rules="paper"))
    return player.evaluate([chess.Board(fen)])[0].win_probabilities


def test_the_recorded_activations_are_those_that_give_the_players_values(model):
    fens = [BLACK_TO_MOVE, MOST_MOVES]
    weights = {name: np.asarray(weight) for name, weight in model.weights.items()}
    for fen, seen in zip(fens, oneply.inspect([fens[0], chess.Board(fens[1])], model, keep=EVERYTHING), strict=True):
        assert seen.moves == list(chess.Board(fen).legal_moves)
        np.testing.assert_allclose(seen.win_probabilities, played(model, fen), atol=1e-5)
        sequences = (len(seen.moves),) if model.config.attention == "full" else ()
        for layer, tokens in enumerate(seen.tokens):
            assert seen.attention[layer].shape == (*sequences, 2, len(tokens), len(seen.keys))
            np.testing.assert_allclose(seen.attention[layer].sum(axis=-1), 1, atol=1e-5)
            attended = seen.head_outputs[layer].swapaxes(-3, -2).reshape(*sequences, len(tokens), 16)
            added = attended @ weights[f"layers.{layer}.out.kernel"]
            added += seen.neurons[layer] @ weights[f"layers.{layer}.down.kernel"]
            np.testing.assert_allclose(seen.hidden[layer], seen.inputs[layer] + added, atol=1e-3)
        last = seen.hidden[-1].reshape(len(seen.moves), 16)
        normed = (last - last.mean(-1, keepdims=True)) / np.sqrt(last.var(-1, keepdims=True) + 1e-5)
        normed = normed * weights["final_norm.scale"] + weights["final_norm.bias"]
        odds = np.exp(normed @ weights["head.kernel"] + weights["head.bias"])
        values = value_to_probability(odds @ bin_centres(128) / odds.sum(-1), 1 / 8)
        np.testing.assert_allclose(values, seen.win_probabilities, atol=1e-5)


def test_a_label_names_the_square_whose_piece_the_token_holds(model):
    """With all else zero, a token's input is what its piece is embedded as."""
    weights = {name: np.zeros_like(weight) for name, weight in model.weights.items()}
    if model.config.attention == "full":
        weights["tokens.embedding"] = model.weights["tokens.embedding"]
    else:
        weights["square_embedding.kernel"][:12] = model.weights["square_embedding.kernel"][:12]
    for board in (chess.Board(BLACK_TO_MOVE), chess.Board(BLACK_TO_MOVE.replace(" b ", " w "))):
        seen = oneply.inspect(board, Model(model.config, weights), moves="a3" if board.turn else "a6", keep=EVERYTHING)
        vectors = dict(zip(seen.tokens[0], map(bytes, seen.inputs[0].reshape(-1, 16)), strict=True))
        pairs = {(piece, vectors[chess.square_name(square)]) for square, piece in board.piece_map().items()}
        assert len(pairs) == len({vector for _, vector in pairs}) == 12


@pytest.mark.slow
def test_a_knocked_out_head_plays_as_if_its_output_weights_were_zero(model, tmp_path):
    kernel = np.array(model.weights["layers.1.out.kernel"])
    kernel[8:] = 0
    expected = played(Model(model.config, model.weights | {"layers.1.out.kernel": kernel}), BLACK_TO_MOVE)
    changed, other = (replace_activation(model, "attention", -1, 0, heads=head) for head in (1, 0))
    np.testing.assert_allclose(played(changed, BLACK_TO_MOVE), expected, atol=1e-5)
    assert abs(played(other, BLACK_TO_MOVE) - expected).max() > 1e-4
    assert abs(played(model, BLACK_TO_MOVE) - expected).max() > 1e-4
    with pytest.raises(OneplyError, match="cannot be saved"):
        oneply.save_model(changed, tmp_path / "changed.oneply")


@pytest.mark.slow
def test_patching_changes_only_the_named_tokens(model):
    source, before = (oneply.inspect(fen, model, keep=EVERYTHING) for fen in (chess.STARTING_FEN, BLACK_TO_MOVE))
    patched = replace_activation(model, "hidden", 0, lambda hidden: 2 * hidden, tokens="c5")
    patched = replace_activation(patched, "hidden", 1, source.hidden[1][3], tokens=["f6e4"])
    after = oneply.inspect(BLACK_TO_MOVE, patched)
    factors = np.where(np.array(after.tokens[0]) == "c5", 2, 1)[:, None]
    np.testing.assert_allclose(after.hidden[0], factors * before.hidden[0], atol=1e-4)
    copied = np.isclose(after.win_probabilities, source.win_probabilities[3], rtol=0, atol=1e-6)
    assert [move.uci() for move in np.array(after.moves)[copied]] == ["f6e4"]


def test_each_change_has_its_own_hash_so_that_no_cached_result_is_shared():
    def scaled(vector):
        return {"by": lambda hidden: hidden * vector}

    model = random_model()
    changes = [{"by": 0}, {"by": 1}, {"by": 0, "tokens": "e4"}, scaled(np.ones(16)), scaled(np.arange(16.0))]
    hashes = [replace_activation(model, "hidden", 0, **change).sha256 for change in [*changes, scaled(np.ones(16))]]
    assert len({model.sha256, *hashes}) == len(changes) + 1


@pytest.mark.slow
@pytest.mark.parametrize("attention", ["shared", "full"])
def test_a_state_value_model_is_inspected_on_the_position_itself(attention):
    model, board = random_model(attention=attention, target="state_value"), chess.Board(BLACK_TO_MOVE)
    board.push(next(iter(board.legal_moves)))
    seen = oneply.inspect(board, model)
    assert (seen.moves, seen.tokens[-1]) == ([], ["position" if attention == "shared" else "move_number"])
    assert seen.attention[-1].shape[-2:] == (1, len(seen.keys))
    assert 1 - seen.win_probabilities[0] == pytest.approx(played(model, BLACK_TO_MOVE)[0], abs=1e-5)


@pytest.mark.slow
def test_a_rated_model_is_inspected_at_the_rating_in_its_spec(rated_file):
    with oneply.load_player(f"{rated_file}:elo=900") as player:
        seen = oneply.inspect("e4 e5", player)
        np.testing.assert_allclose(seen.policy_logits, player.evaluate([seen.board])[0].preferences, atol=1e-5)
    assert abs(oneply.inspect("e4 e5", f"{rated_file}:elo=2500").policy_logits - seen.policy_logits).max() > 1e-3


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("hiden", 0, 0), {}, "Did you mean 'hidden'"),
        (("hidden", 2, 0), {}, "no layer 2"),
        (("attention", 0, 0), {"heads": [2]}, "no head 2"),
        (("hidden", 0, 0), {"heads": 0}, "has no heads"),
        (("hidden", 0, 0), {"tokens": "e2e4"}, "no token 'e2e4'"),
        (("hidden", 1, 0), {"tokens": "e4"}, "no token 'e4'"),
        (("hidden", 1, np.zeros((20, 16))), {}, r"shape \(20, 16\) does not fit"),
    ],
)
def test_a_replacement_that_cannot_apply_is_refused(arguments, options, message):
    with pytest.raises(OneplyError, match=message):
        replace_activation(random_model(), *arguments, **options)


def test_a_player_without_a_network_is_refused():
    with pytest.raises(OneplyError, match="no network"):
        oneply.inspect("e4", "random")
