"""oneply: searchless chess. The names in `__all__` are the whole public Python API.

They resolve on first use, so that importing oneply costs nothing, labelling needs no JAX and playing needs no Beam.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oneply.core.dataset import open_data, verify_data
    from oneply.core.encoding import encode_example
    from oneply.core.errors import OneplyError
    from oneply.core.export import export_data
    from oneply.data_gen.generate import generate
    from oneply.data_gen.job import Filters
    from oneply.eval.analysis import analyse
    from oneply.eval.annotation import annotate_game
    from oneply.eval.elo import rate_games
    from oneply.eval.ladder import climb_ladder
    from oneply.eval.metrics import measure_player
    from oneply.eval.puzzles import solve_puzzles
    from oneply.eval.tournament import play_tournament
    from oneply.model.loading import load_model
    from oneply.model.model_file import save_model
    from oneply.play.player import Evaluation, Player
    from oneply.play.spec import load_player
    from oneply.train.loop import train_model

_MODULES = {
    "Evaluation": "play.player",
    "Filters": "data_gen.job",
    "OneplyError": "core.errors",
    "Player": "play.player",
    "analyse": "eval.analysis",
    "annotate_game": "eval.annotation",
    "climb_ladder": "eval.ladder",
    "encode_example": "core.encoding",
    "export_data": "core.export",
    "generate": "data_gen.generate",
    "load_model": "model.loading",
    "load_player": "play.spec",
    "measure_player": "eval.metrics",
    "open_data": "core.dataset",
    "play_tournament": "eval.tournament",
    "rate_games": "eval.elo",
    "save_model": "model.model_file",
    "solve_puzzles": "eval.puzzles",
    "train_model": "train.loop",
    "verify_data": "core.dataset",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'oneply' has no attribute {name!r}")
    return getattr(importlib.import_module(f"oneply.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
