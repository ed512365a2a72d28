"""What a player needs of a model, whether JAX or ONNX Runtime computes it. Nothing here needs either."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float

from oneply.board.tokens import Boards
from oneply.datasets.exclusions import Sets
from oneply.model.config import Dtype, ModelConfig


@dataclasses.dataclass(frozen=True)
class Prediction:
    """For the moves of one position, in the order given."""

    values: Float[np.ndarray, " moves"]  # The mean over the bins' centres, on the scale of `to_values`.
    policy_logits: Float[np.ndarray, " moves"]  # Zeros from a model without a policy.
    distributions: Float[np.ndarray, "moves bins"] | None = None  # Only if they were asked for.


@runtime_checkable
class Scorer(Protocol):
    """`Model` explains each member."""

    config: ModelConfig
    provenance: dict[str, object]
    excluded_sets: Sets
    seconds: float

    @property
    def sha256(self) -> str: ...

    @property
    def batch_size(self) -> int: ...

    def launch(
        self,
        boards: Boards,
        actions: Sequence[np.ndarray],
        context: np.ndarray | None,
        dtype: Dtype,
        *,
        distributions: bool,
    ) -> Callable[[], list[Prediction]]: ...

    def warm_up(self, *, batches: bool = True, dtype: Dtype = "float32") -> None: ...
