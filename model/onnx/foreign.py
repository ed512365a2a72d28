"""An ONNX file without our metadata, which is known only by its inputs and outputs."""

from collections.abc import Collection
from typing import Any

import numpy as np

from oneply.core.errors import OneplyError
from oneply.model.config import FOREIGN, ModelConfig

INTEGERS = {"tensor(int32)": np.int32, "tensor(int64)": np.int64}
_ROUNDING = 1e-4


def foreign_config(session: Any, where: object) -> ModelConfig:
    """All that play needs to know. The sizes are placeholders."""
    inputs, outputs = {each.name: each for each in session.get_inputs()}, {each.name for each in session.get_outputs()}
    has_values, is_rated = "win_probabilities" in outputs, "context" in inputs
    if inputs.keys() - {"context"} != {"boards", "actions"} or not (has_values or "policy_logits" in outputs):
        raise OneplyError(
            f"{where} has the inputs {', '.join(inputs)} and the outputs {', '.join(sorted(outputs))}.\n"
            "A player needs the inputs boards and actions, and the output win_probabilities or policy_logits."
        )
    if is_rated and has_values:
        raise OneplyError(f"{where} takes a context, which is for a model of people. Leave out that, or its values.")
    for name, found in inputs.items():
        if found.type not in INTEGERS:
            raise OneplyError(f"{where} takes {name} as {found.type}. Tokens are int32 or int64.")
        free_axes = found.shape[: 2 if name == "actions" else 1]
        if any(isinstance(size, int) for size in free_axes):
            raise OneplyError(
                f"{where} takes {name} only of the shape {found.shape}. Export it with dynamic batch and moves."
            )
    return ModelConfig(
        attention="shared",
        layers=1,
        width=8,
        heads=1,
        target="action_value" if has_values else "behavioral_cloning",
        policy="policy_logits" in outputs,
        rated=is_rated,
        network=FOREIGN,
    )


def foreign_outputs(outputs: Collection[str]) -> dict[str, str]:
    """Which one gives each field of a `Prediction`. Beside `values`, the bins are on a scale that we are not told."""
    names = {"values": "win_probabilities", "policy_logits": "policy_logits"}
    if "values" not in outputs:
        names["distributions"] = "distributions"
    return {field: name for field, name in names.items() if name in outputs}


def require_fitting(name: str, output: np.ndarray, moves: tuple[int, ...], where: object) -> None:
    if output.shape[:2] != moves or output.ndim != 2 + (name == "distributions"):
        raise OneplyError(f"For actions of the shape {moves}, {where} gives {name} of {output.shape}. Score each move.")
    if name != "policy_logits" and (output.min() < -_ROUNDING or output.max() > 1 + _ROUNDING):
        raise OneplyError(
            f"{where} gives {name} from {output.min():.3g} to {output.max():.3g}. They must be from 0 to 1, not logits."
        )
