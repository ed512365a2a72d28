"""A model as one ONNX graph, from tokens to win probabilities. The features are inside it."""

import base64
import functools

import chess
import jax
import jax.numpy as jnp
import msgspec
import numpy as np
import onnx
from jaxtyping import Array

from oneply.board.context import CONTEXT_FIELDS, Situation, encode_context, recent_squares
from oneply.board.tokens import ACTIONS, ALPHABET, BOARD_TOKENS, encode_boards, encode_moves
from oneply.board.values import bin_centres
from oneply.core.errors import OneplyError
from oneply.datasets.exclusions import encode_sets
from oneply.model.config import ModelConfig
from oneply.model.kept_out import sets_to_carry
from oneply.model.model import Model
from oneply.model.network import build
from oneply.model.onnx.runtime import (
    BLANK_HASH,
    EXCLUDED_KEY,
    FORMAT_VERSION,
    HASH_KEY,
    HEADER_KEY,
    Header,
    OnnxModel,
    with_hash,
)
from oneply.model.onnx.tracing import trace_to_onnx

_CHECKED = ("r3k2r/1P3ppp/2n5/3pP3/1b4q1/2N2N2/P4PPP/R2QK2R w KQkq d6 0 14", "8/8/4k3/8/1p6/8/5PK1/r7 b - - 7 61")
_TOLERANCE = 1e-3


def to_onnx(model: Model) -> bytes:
    """The file's content. It has been run, and gave the model's own outputs."""
    config = model.config
    batch, moves = jax.export.symbolic_shape("batch, moves")
    shapes = {"boards": BOARD_TOKENS, "actions": 1 if config.target == "state_value" else moves}
    shapes |= {"context": CONTEXT_FIELDS} if config.rated else {}
    inputs = {name: (np.int32, (batch, size)) for name, size in shapes.items()}
    try:
        graph = trace_to_onnx(functools.partial(_outputs, model), inputs, _output_names(config))
    except (TypeError, jax.errors.InconclusiveDimensionOperation) as error:
        raise OneplyError(
            f"JAX cannot trace this network for any number of boards and moves: {str(error).splitlines()[0]}\n"
            "Write x.shape[0] where it has len(x), or export it as a .oneply file."
        ) from error
    header = msgspec.json.encode(Header(FORMAT_VERSION, config, model.provenance)).decode()
    tokens = {"alphabet": ALPHABET, "actions": " ".join(ACTIONS)}
    sets = sets_to_carry(model)
    excluded = {EXCLUDED_KEY: base64.b64encode(encode_sets(sets)).decode()} if sets else {}
    onnx.helper.set_model_props(graph, {HEADER_KEY: header, **tokens, **excluded, HASH_KEY: BLANK_HASH})
    content = with_hash(graph.SerializeToString())
    del graph  # It is as large as the weights.
    _require_agreement(model, OnnxModel(content, "The exported graph"))
    return content


def _output_names(config: ModelConfig) -> list[str]:
    values = [] if config.target == "behavioral_cloning" else ["win_probabilities", "values", "distributions"]
    return values + ["policy_logits"] * config.has_policy


def _outputs(model: Model, boards: Array, actions: Array, context: Array | None = None) -> list[Array | None]:
    config, share = model.config, model.config.mate_share
    scores = build(config, model.weights)(boards, actions, context)
    distributions = jax.nn.softmax(scores.bin_logits)
    values = distributions @ bin_centres(config.bins)
    found = {
        "win_probabilities": jnp.clip((values - share) / (1 - 2 * share), 0, 1),
        "values": values,
        "distributions": distributions,
        "policy_logits": scores.policy_logits,
    }
    return [found[name] for name in _output_names(config)]


def _require_agreement(model: Model, exported: OnnxModel) -> None:
    config, boards = model.config, list(map(chess.Board, _CHECKED))
    moves = 1 if config.target == "state_value" else 2
    actions = [encode_moves(board.legal_moves)[: moves + index * (moves - 1)] for index, board in enumerate(boards)]
    situation = encode_context(Situation(1730, 1610, 21, 300), recent_squares(boards[0]))
    context = np.array([situation] * len(boards), np.int16) if config.rated else None
    ours, theirs = (
        each.launch(encode_boards(boards), actions, context, "float32", distributions=False)()
        for each in (model, exported)
    )
    for name in set(_output_names(config)) & {"values", "policy_logits"}:
        expected, found = (np.concatenate([getattr(each, name) for each in side]) for side in (ours, theirs))
        if not np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE):
            raise OneplyError(
                f"The ONNX graph's {name} differ from the model's by {np.abs(found - expected).max():.2g}, "
                "so it was not written. Export the model as a .oneply file."
            )
