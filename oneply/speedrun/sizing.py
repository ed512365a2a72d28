"""Which network suits a given training time on this machine."""

from oneply.data_gen.job import MEAN_MOVES
from oneply.model.arithmetic import training_flops
from oneply.model.config import PRESETS
from oneply.model.network import count_parameters
from oneply.train.config import resolve_config
from oneply.train.hardware import make_stepper
from oneply.train.timing import peak_flops

_UTILISATION = 0.25


def suitable_preset(minutes: float) -> str:
    """The largest that would see at least one position for each of its parameters."""
    flops = _UTILISATION * 60 * minutes * peak_flops(make_stepper(resolve_config("9M-shared")))
    for preset in ("9M-shared", "small"):
        if flops >= count_parameters(PRESETS[preset]) * training_flops(PRESETS[preset], 1, MEAN_MOVES):
            return preset
    return "tiny"
