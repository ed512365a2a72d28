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
    from oneply.core.lichess_account import fetch_games
    from oneply.data_gen.generate import generate, prepare_human_moves
    from oneply.data_gen.job import Filters
    from oneply.eval.analysis import analyse
    from oneply.eval.annotation import annotate_game
    from oneply.eval.elo import rate_games
    from oneply.eval.human.identification import identify_player
    from oneply.eval.human.matching import match_moves
    from oneply.eval.ladder import climb_ladder
    from oneply.eval.metrics import measure_player
    from oneply.eval.puzzles import solve_puzzles
    from oneply.eval.tactics.explanation import explain_moves
    from oneply.eval.tactics.learning import learn_tactics
    from oneply.eval.tactics.measurement import measure_tactics
    from oneply.eval.tournament import play_tournament
    from oneply.model.loading import load_model
    from oneply.model.model_file import save_model
    from oneply.play.player import Evaluation, Player
    from oneply.play.spec import load_player
    from oneply.train.loop import train_model
    from oneply.train.personal import personalise
    from oneply.train.self_play import self_play

_MODULES = {
    "Evaluation": "play.player",
    "Filters": "data_gen.job",
    "OneplyError": "core.errors",
    "Player": "play.player",
    "analyse": "eval.analysis",
    "annotate_game": "eval.annotation",
    "climb_ladder": "eval.ladder",
    "encode_example": "core.encoding",
    "explain_moves": "eval.tactics.explanation",
    "export_data": "core.export",
    "fetch_games": "core.lichess_account",
    "generate": "data_gen.generate",
    "identify_player": "eval.human.identification",
    "learn_tactics": "eval.tactics.learning",
    "load_model": "model.loading",
    "load_player": "play.spec",
    "match_moves": "eval.human.matching",
    "measure_player": "eval.metrics",
    "measure_tactics": "eval.tactics.measurement",
    "open_data": "core.dataset",
    "personalise": "train.personal",
    "play_tournament": "eval.tournament",
    "prepare_human_moves": "data_gen.generate",
    "rate_games": "eval.elo",
    "save_model": "model.model_file",
    "self_play": "train.self_play",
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
