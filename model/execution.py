"""How a network computes. None of it changes what is computed, beyond rounding."""

from typing import NamedTuple

from oneply.model.config import Dtype


class Execution(NamedTuple):
    precision: Dtype = "float32"
    rematerialise: bool = False
    fused_attention: bool = False
    for_cpu: bool = False  # Whether attention is arranged as matrix products that XLA's CPU kernels are quick at.

    @property
    def mixed(self) -> bool:
        return self.precision == "mixed"

    @property
    def dtype(self) -> str:
        """Of the activations."""
        return "float32" if self.mixed else self.precision

    @property
    def item_bytes(self) -> int:
        return 2 if self.dtype == "bfloat16" else 4
