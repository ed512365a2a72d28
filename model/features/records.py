"""What the fixed features hand to the network. Squares are numbered from the mover's side, as in `geometry`."""

from typing import NamedTuple

from jaxtyping import Array, Float, Int

from oneply.model.config import ModelConfig


class FeatureSet(NamedTuple):
    """All of a model's settings that its features depend on. Models that agree in them share one program."""

    is_bare: bool
    squares: int
    threats: bool
    after_move: bool
    moves: bool  # A state-value network scores no move.

    @classmethod
    def of(cls, config: ModelConfig) -> "FeatureSet | None":
        """None where the network reads the tokens themselves."""
        if config.attention == "full" or (config.network and not config.extends_our_network):
            return None
        return cls.chosen_by(config)

    @classmethod
    def chosen_by(cls, config: ModelConfig) -> "FeatureSet":
        moves = config.target != "state_value"
        return cls(config.features == "none", config.squares, config.threats, config.after_move and moves, moves)


class BoardFeatures(NamedTuple):
    white_to_move: Int[Array, " batch"]
    chosen: Int[Array, "batch tokens"]  # The squares that get a token.
    whole: Float[Array, "batch features"]
    squares: Float[Array, "batch tokens features"]
    threats: Float[Array, "batch tokens features"] | None
    context: Float[Array, "batch tokens features"] | None  # For a rated network.
    relations: tuple[Float[Array, "batch tokens tokens"], ...]  # Such as that one attacks the other.


class MoveFeatures(NamedTuple):
    origin: Int[Array, "batch moves"]
    target: Int[Array, "batch moves"]
    basic: Float[Array, "batch moves features"]
    answers: Float[Array, "batch moves features"] | None = None  # To the threats.
    after_move: Float[Array, "batch moves features"] | None = None
    context: Float[Array, "batch moves features"] | None = None
    relations: tuple[Float[Array, "batch moves tokens"], ...] = ()


class Features(NamedTuple):
    board: BoardFeatures
    moves: MoveFeatures | None
