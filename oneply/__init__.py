"""oneply: searchless chess. The names in `__all__` are the whole public Python API.

They resolve on first use, so that importing oneply costs nothing, labelling needs no JAX and playing needs no Beam.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oneply.board.tokens import encode_example
    from oneply.core.errors import OneplyError
    from oneply.data_gen.generate import generate
    from oneply.data_gen.job import Filters
    from oneply.datasets.dataset import open_data, verify_data
    from oneply.datasets.export import export_data
    from oneply.eval.analysis import analyse
    from oneply.eval.annotation import annotate_game
    from oneply.eval.elo import rate_games
    from oneply.eval.ladder import climb_ladder
    from oneply.eval.metrics import measure_player
    from oneply.eval.puzzles import solve_puzzles
    from oneply.eval.tournament import play_tournament
    from oneply.human.fetch import fetch_games
    from oneply.human.identification import identify_player
    from oneply.human.matching import match_moves
    from oneply.human.personal import personalise
    from oneply.human.prepare import prepare_human_moves
    from oneply.model.loading import load_model
    from oneply.model.model_file import save_model
    from oneply.play.player import Evaluation, Player
    from oneply.play.spec import load_player
    from oneply.selfplay.generations import self_play
    from oneply.tactics.explanation import explain_moves
    from oneply.tactics.learning import learn_tactics
    from oneply.tactics.measurement import measure_tactics
    from oneply.train.loop import train_model

_MODULES = {
    "Evaluation": "play.player",
    "Filters": "data_gen.job",
    "OneplyError": "core.errors",
    "Player": "play.player",
    "analyse": "eval.analysis",
    "annotate_game": "eval.annotation",
    "climb_ladder": "eval.ladder",
    "encode_example": "board.tokens",
    "explain_moves": "tactics.explanation",
    "export_data": "datasets.export",
    "fetch_games": "human.fetch",
    "generate": "data_gen.generate",
    "identify_player": "human.identification",
    "learn_tactics": "tactics.learning",
    "load_model": "model.loading",
    "load_player": "play.spec",
    "match_moves": "human.matching",
    "measure_player": "eval.metrics",
    "measure_tactics": "tactics.measurement",
    "open_data": "datasets.dataset",
    "personalise": "human.personal",
    "play_tournament": "eval.tournament",
    "prepare_human_moves": "human.prepare",
    "rate_games": "eval.elo",
    "save_model": "model.model_file",
    "self_play": "selfplay.generations",
    "solve_puzzles": "eval.puzzles",
    "train_model": "train.loop",
    "verify_data": "datasets.dataset",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'oneply' has no attribute {name!r}")
    return getattr(importlib.import_module(f"oneply.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
