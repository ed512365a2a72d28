"""From a player's spec, `NAME[:key=value,...]`, to the player."""

import contextlib
import os
from collections.abc import Iterator, Mapping

from oneply.board.rules import Rules
from oneply.core.errors import OneplyError
from oneply.core.settings import parse_settings
from oneply.model.onnx.runtime import OnnxModel, is_onnx_file, read_onnx_file
from oneply.model.scorer import Scorer
from oneply.model.spec import open_weights, split_spec
from oneply.play.engine_player import EnginePlayer, StockfishOptions, UciOptions
from oneply.play.human_player import HumanPlayer
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.play.player import Player
from oneply.play.random_player import RandomOptions, RandomPlayer
from oneply.play.search_player import SearchPlayer
from oneply.storage import hub
from oneply.storage.places import Location

AnyPlayer = Player | Scorer | Location  # A player, a model, or a spec.


def parse_model_spec(spec: str, rules: Rules = "full") -> tuple[str, NetworkOptions]:
    source, options = split_spec(spec)
    return source, parse_settings({"rules": rules} | options, NetworkOptions, f"option of {source}")


def open_model(source: str, options: NetworkOptions) -> Scorer:
    if not is_onnx_file(file := hub.model_file(source)):
        return open_weights(source, options)
    if options.step is not None or options.weights:
        raise OneplyError(f"{source} is an ONNX file, with one set of weights. Leave out `step` and `weights`.")
    return read_onnx_file(file)


def model_player(name: str, model: Scorer, options: NetworkOptions) -> NetworkPlayer:
    if options.search > 1:
        return SearchPlayer(name, model, options)
    is_human = model.config.rated and not isinstance(model, OnnxModel)  # An export must play without JAX.
    return (HumanPlayer if is_human else NetworkPlayer)(name, model, options)


def load_player(
    spec: Location | Scorer = "default", *, rules: Rules = "full", options: Mapping[str, object] | None = None
) -> Player:
    """Loads a player once, for use in several calls.

    Args:
        spec: `NAME[:key=value,...]`, where the name is a model, `random`, `stockfish` or `uci`; or a loaded model.
        rules: Which results a model takes from the rules of chess, if its spec does not say.
        options: For a loaded model, what a spec would have after its colon, such as `{"search": 32}`.

    Returns:
        A `Player`. Close it, or use it in a `with` block.

    Example:
        with oneply.load_player("default:temperature=0.02") as player:
            print(player.play([chess.Board()]))
    """
    if isinstance(spec, Scorer):
        return _loaded_model_player(spec, rules, dict(options or {}))
    if options:
        raise OneplyError(
            f"`options` is for a loaded model. Write those of {spec} after a colon, as in default:seed=1."
        )
    return _named_player(str(spec), rules)


def _loaded_model_player(model: Scorer, rules: Rules, options: dict[str, object]) -> Player:
    """Its name is the same in every process, so that a tournament can be continued."""
    if options.keys() & {"step", "weights"}:
        raise OneplyError("This model's weights are loaded already. Give `step` or `averaged` to load_model.")
    chosen = parse_settings({"rules": rules} | options, NetworkOptions, "option of a model")
    listed = ",".join(f"{key}={value}" for key, value in options.items())
    return model_player(f"model-{model.sha256[:8]}:{listed}".removesuffix(":"), model, chosen)


def _named_player(spec: str, rules: Rules) -> Player:
    name, options = split_spec(spec)
    what = f"option of {name}"
    if name.lower() == "random":
        return RandomPlayer(spec, parse_settings(options, RandomOptions, what))
    if name.lower() in ("stockfish", "uci"):
        # The engine's own options are written option.NAME=VALUE.
        passed = {key.removeprefix("option."): options.pop(key) for key in list(options) if key.startswith("option.")}
        if name.lower() == "uci":
            return EnginePlayer(spec, parse_settings(options, UciOptions, what), passed)
        return EnginePlayer(spec, parse_settings(options, StockfishOptions, what), passed)
    source, chosen = parse_model_spec(spec, rules)
    return model_player(spec, open_model(source, chosen), chosen)


@contextlib.contextmanager
def playing(player: AnyPlayer, rules: Rules = "full") -> Iterator[Player]:
    """A spec or a model is loaded for the block and closed after it. A player is left as it came."""
    if isinstance(player, str | os.PathLike | Scorer):
        with load_player(player, rules=rules) as loaded:
            yield loaded
    else:
        yield player
