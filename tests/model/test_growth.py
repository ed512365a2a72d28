import msgspec
import numpy as np
import pytest

from oneply import OneplyError, load_model
from oneply.board.tokens import encode_boards, encode_moves
from oneply.model.growth import grown
from tests.support import random_game, random_model


def values(model, board):
    return model.predict(encode_boards([board]), [encode_moves(board.legal_moves)])[0].values


def test_more_layers_hidden_units_and_features_change_no_value():
    small, board = random_model(), random_game(1, 30)
    larger = grown(small, msgspec.structs.replace(small.config, layers=4, move_layers=2, widening=2, threats=True))
    larger = grown(larger, msgspec.structs.replace(larger.config, after_move=True))
    np.testing.assert_allclose(values(larger, board), values(small, board), atol=1e-5)


@pytest.mark.slow
def test_a_wider_shipped_model_values_moves_much_as_before():
    small, board = load_model(), random_game(1, 12)
    config = small.config
    wider = grown(
        small,
        msgspec.structs.replace(config, heads=config.heads + 1, width=config.width + config.width // config.heads),
    )
    np.testing.assert_allclose(values(wider, board), values(small, board), atol=0.03)


@pytest.mark.parametrize("change", [{"width": 8, "heads": 1}, {"heads": 4}, {"move_layers": 2}, {"bins": 64}])
def test_what_cannot_grow_is_refused(change):
    small = random_model()
    with pytest.raises(OneplyError, match="cannot grow"):
        grown(small, msgspec.structs.replace(small.config, **change))
