"""Several players on one test. Pairing their results removes the luck of which positions are easy for both."""

import contextlib
import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from oneply.core.errors import OneplyError
from oneply.eval.resumption import resumable
from oneply.eval.statistics import Mean, mean_of, paired_accuracy
from oneply.play.player import Player
from oneply.play.spec import AnyPlayer, playing

SHOWN = 12  # Of the worst positions, and of the disagreements.

Players = list[AnyPlayer] | tuple[AnyPlayer, ...]
Samples = tuple[Sequence[float | None], Sequence[int]]  # A value for each position, and its weight.


@dataclasses.dataclass(frozen=True)
class Disagreement:
    fen: str
    played: str  # In UCI, like the next two.
    first_played: str  # By the first player.
    best: str
    gain: float  # Over the first player: in win probability, in puzzles solved, or in a position's share of its points.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Contrasted:
    """What a report says of its player beside the first of several. For that one, and for a lone one, it is None."""

    difference: dict[str, Mean | None] | None = None  # Each figure less the first player's.
    difference_by: dict[str, dict[str, Mean]] | None = None  # That of the main figure, in each group.
    disagreements: list[Disagreement] | None = None


R = TypeVar("R", bound=Contrasted)


def for_each_player(
    players: AnyPlayer | Players,
    task: Sequence[object],
    score: Callable[[Player], R],
    contrast: Callable[[R, R], Contrasted],
) -> Any:
    """A report, or for a list of players a list of them. All are loaded before the first one starts."""
    several = players if isinstance(players, list | tuple) else [players]
    if not several:
        raise OneplyError("Name at least one player.")
    with contextlib.ExitStack() as stack:
        loaded = [stack.enter_context(playing(each, "paper")) for each in several]
        with resumable(*task, [each.name for each in loaded]):
            first, *others = map(score, loaded)
    reports = [first, *(dataclasses.replace(each, **vars(contrast(each, first))) for each in others)]
    return reports if several is players else first


def paired_mean(samples: Samples, baseline: Samples) -> Mean | None:
    (values, weights), (others, _) = samples, baseline
    return mean_of([None if a is None or b is None else a - b for a, b in zip(values, others, strict=True)], weights)


def paired_by_group(results: Iterable[tuple[Hashable, bool, bool]], order: Iterable[Hashable]) -> dict[str, Mean]:
    """From a group's name, and whether the player and the first player solved one of its positions."""
    pairs: dict[Hashable, list[tuple[bool, bool]]] = {name: [] for name in order}
    for name, solved, first_solved in results:
        pairs[name].append((solved, first_solved))
    return {str(name): paired_accuracy(*zip(*own, strict=True)) for name, own in pairs.items()}


def widest(disagreements: Iterable[Disagreement]) -> list[Disagreement]:
    return sorted((each for each in disagreements if each.gain), key=lambda each: -abs(each.gain))[:SHOWN]
