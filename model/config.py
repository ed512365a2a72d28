"""What defines a network, and the named sizes. Nothing here needs JAX."""

from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from oneply.board.values import BINS
from oneply.core.settings import Settings
from oneply.datasets.bag import Target

# Of the arithmetic. Weights are always float32. "mixed" is float32, with linear layers' operands rounded to bfloat16.
Dtype = Literal["float32", "bfloat16", "mixed"]
FOREIGN = "ONNX graph"  # The `network` of a file that has no configuration.


class ModelConfig(Settings, frozen=True, kw_only=True):
    attention: Literal["shared", "full"]
    layers: Annotated[int, Meta(ge=1, le=256)]
    width: Annotated[int, Meta(ge=8, le=16_384)]
    heads: Annotated[int, Meta(ge=1)]
    widening: Annotated[int, Meta(ge=1, le=16)] = 4  # The feed-forward layer's width, as a multiple.
    squares: Annotated[int, Meta(ge=32, le=64)] = 64  # How many get a token in the shared form. Every piece does.
    move_layers: Annotated[int, Meta(ge=1)] = 1  # How many of the layers are the moves', in the shared form.
    qk_norm: bool = False  # Whether each head's queries and keys are scaled to an RMS of 1, which bounds its logits.
    target: Target = "action_value"
    bins: Annotated[int, Meta(ge=2, le=4096)] = BINS
    mate_share: Annotated[float, Meta(ge=0, lt=0.5)] = 0.0  # See `oneply.board.values.to_values`.
    policy: bool = False  # Whether a move also gets a policy logit. Behavioural cloning always has one.
    features: Literal["chess", "none"] = "chess"  # The shared form's fixed features. "none" overrides the next two.
    threats: bool = False  # Whether it is also given `oneply.model.features.threats.on_board`.
    after_move: bool = False  # Whether it is given `oneply.model.features.after_move.summary`.
    rated: bool = False  # Whether the network is told who is playing: see `oneply.board.context`.
    network: str | None = None  # The name of a user's network class. It is never imported.
    extra: dict[str, bool | int | float | str] = msgspec.field(default_factory=dict)  # For a user's network and loss.

    network_class: ClassVar[type | None] = None  # See `oneply.model.own_network`.
    extends_our_network: ClassVar[bool] = False

    def __hash__(self) -> int:
        """Compiled programs are kept by configuration, and a dictionary has no hash of its own."""
        return hash(msgspec.json.encode(self, order="deterministic"))

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"the width ({self.width}) must be a multiple of the number of heads ({self.heads})")
        if self.move_layers > self.layers:
            raise ValueError(f"move_layers ({self.move_layers}) counts among the layers ({self.layers})")
        if self.rated and (self.attention, self.target) != ("shared", "behavioral_cloning"):
            raise ValueError("a rated model has shared attention and the target behavioral_cloning")
        if self.features == "none":
            if self.rated:
                raise ValueError("a rated model needs the fixed features")
            for name in ("threats", "after_move"):
                msgspec.structs.force_setattr(self, name, False)

    @property
    def board_layers(self) -> int:
        """How many of the layers are the board's, in the shared form."""
        return self.layers - self.move_layers

    @property
    def unused_features(self) -> list[str]:
        """The settings that are on, and that this network would never read."""
        useless = ["threats", "after_move"] if self.attention == "full" else ["after_move"]
        reads_all = self.attention == "shared" and self.target != "state_value"
        return [] if reads_all else [name for name in useless if getattr(self, name)]

    @property
    def has_policy(self) -> bool:
        return self.policy or self.target == "behavioral_cloning"

    @property
    def one_move_an_example(self) -> bool:
        """Whether a training example is one sequence, rather than a position with all its moves."""
        return self.target == "state_value" or (self.attention == "full" and self.target == "action_value")


def _paper(layers: int, width: int) -> ModelConfig:
    return ModelConfig(attention="full", layers=layers, width=width, heads=8)


def _ours(layers: int, width: int, heads: int, widening: int, squares: int = 64, move_layers: int = 1) -> ModelConfig:
    return ModelConfig(
        attention="shared",
        layers=layers,
        width=width,
        heads=heads,
        widening=widening,
        squares=squares,
        move_layers=move_layers,
        qk_norm=True,
        mate_share=1 / 8,
        policy=True,
    )


def _with_all_features(network: ModelConfig) -> ModelConfig:
    return msgspec.structs.replace(network, threats=True, after_move=True)


def _large(layers: int, width: int) -> ModelConfig:
    """Without `threats`, which adds nothing measurable to the features of the position after each move."""
    return msgspec.structs.replace(_ours(layers, width, 8, 4, move_layers=2), after_move=True)


_SMALL = _ours(5, 96, 3, 2, squares=32, move_layers=2)

PRESETS = {
    "tiny": _ours(2, 64, 2, 2, squares=32),
    "small": _SMALL,
    "base": _with_all_features(_ours(6, 128, 4, 2, squares=32, move_layers=3)),  # The size of `default`.
    "medium": _with_all_features(_ours(9, 192, 6, 2, squares=32, move_layers=4)),
    "human": msgspec.structs.replace(_SMALL, target="behavioral_cloning", rated=True),
    "9M": _paper(8, 256),
    "136M": _paper(8, 1024),
    "270M": _paper(16, 1024),
    "9M-shared": _large(8, 256),
    "136M-shared": _large(8, 1024),
    "270M-shared": _large(16, 1024),
}
