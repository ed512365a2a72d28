"""How long a training step takes on a CPU. The constants fit the scaling law's networks, on an Ice Lake core."""

from oneply.model.config import ModelConfig
from oneply.train.sizing import Sizing

MOST_CORES = 128  # Of one machine. Training on a CPU uses no more than that.
_FLOPS_A_CORE = 40e9
_EXAMPLE_SECONDS = 0.85e-3  # All but the matrix products.
_FEATURE_SECONDS = 0.3e-3  # What `after_move` adds. `threats` is taken to add as much.


def cpu_step_seconds(model: ModelConfig, sizing: Sizing, step_flops: float, cores: int) -> float:
    """Each core takes whole microbatches, so a small batch leaves some idle."""
    example_seconds = _EXAMPLE_SECONDS + _FEATURE_SECONDS * (model.threats + model.after_move)
    microbatch_seconds = step_flops / sizing.microbatches / _FLOPS_A_CORE + sizing.microbatch * example_seconds
    turns = -(-sizing.microbatches // min(cores, MOST_CORES))
    return turns * microbatch_seconds
