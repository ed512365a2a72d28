"""Intervals and ratings from counts of results. Every interval is at 95%."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import NormalDist
from typing import Self, TypeVar

import numpy as np

Z = NormalDist().inv_cdf(0.975)
ELO_A_LOGIT = 400 / math.log(10)

G = TypeVar("G", int, str)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    margin = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return max(centre - margin, 0), min(centre + margin, 1)


@dataclasses.dataclass(frozen=True)
class Tally:
    total: int
    solved: int
    accuracy: float
    interval: tuple[float, float]  # Wilson's. It takes the results to be independent.

    @classmethod
    def of(cls, results: Sequence[bool] | np.ndarray) -> Self:
        total, solved = len(results), int(np.sum(results))
        return cls(total, solved, solved / total, wilson_interval(solved, total))

    @classmethod
    def by_group(cls, results: Iterable[tuple[G, bool]]) -> dict[G, Self]:
        groups = defaultdict(list)
        for group, result in results:
            groups[group].append(result)
        return {group: cls.of(groups[group]) for group in sorted(groups)}


@dataclasses.dataclass(frozen=True)
class Mean:
    mean: float
    interval: tuple[float, float] | None  # None from a single value.


def mean_of(values: Sequence[float | None], weights: Sequence[int]) -> Mean | None:
    """Of those that are not None, with Student's interval. The values are independent, and a weight may count moves.

    >>> found = mean_of([1, 2, 3, None], [1, 1, 1, 1])
    >>> found.mean, round(found.interval[1], 2)
    (2.0, 4.48)
    """
    from scipy import special

    known = ~np.isnan(numbers := np.array(values, float))
    numbers, sizes, count = numbers[known], np.array(weights)[known], int(known.sum())
    if not count:
        return None
    mean = float(np.average(numbers, weights=sizes))
    if count == 1:
        return Mean(mean, None)
    error = np.linalg.norm(sizes * (numbers - mean)) / sizes.sum() * math.sqrt(count / (count - 1))
    margin = float(special.stdtrit(count - 1, 0.975) * error)
    return Mean(mean, (mean - margin, mean + margin))


def paired_accuracy(solved: Sequence[bool], baseline: Sequence[bool]) -> Mean:
    """The gain in accuracy on the same problems, with Agresti and Min's interval, which holds when few differ."""
    gains = np.array(solved, int) - np.array(baseline, int)
    total, won, lost = len(gains) + 2, int(np.sum(gains > 0)) + 0.5, int(np.sum(gains < 0)) + 0.5
    centre, margin = (won - lost) / total, Z * math.sqrt(won + lost - (won - lost) ** 2 / total) / total
    return Mean(float(gains.mean()), (max(centre - margin, -1), min(centre + margin, 1)))


@dataclasses.dataclass(frozen=True)
class Estimate:
    elo: float
    margin: float


def performance(opponents: Sequence[float], scores: Sequence[float]) -> Estimate | None:
    """The rating whose expected score against `opponents` is the one made. None if all or nothing was scored.

    The margin takes each result for a win or a loss, so draws make it cautious.
    """
    from scipy import optimize, special

    ratings, total = np.array(opponents, float), sum(scores)
    if not 0 < total < len(scores):
        return None

    def expected(elo: float) -> np.ndarray:
        return special.expit((elo - ratings) / ELO_A_LOGIT)

    elo = optimize.brentq(lambda elo: expected(elo).sum() - total, ratings.min() - 5000, ratings.max() + 5000)
    return Estimate(elo, Z * ELO_A_LOGIT / math.sqrt(expected(elo) @ (1 - expected(elo))))


@dataclasses.dataclass(frozen=True)
class Difference:
    """A figure is None where it would be infinite, or where all results are the same."""

    score: float
    elo: float | None
    margin: float | None
    interval: tuple[float | None, float | None]
    likelihood_of_superiority: float | None


def difference(counts: Sequence[int]) -> Difference:
    """From counts of evenly spaced outcomes, worst first: three for single games, or five for pairs.

    >>> found = difference([3, 0, 5, 0, 1])
    >>> round(found.elo, 2), round(found.margin, 2), round(found.likelihood_of_superiority, 4)
    (-78.52, 162.75, 0.1444)
    """
    outcomes = np.linspace(0, 1, len(counts))
    score = float(np.average(outcomes, weights=counts))
    error = math.sqrt(np.average((outcomes - score) ** 2, weights=counts) / sum(counts))
    low, elo, high = (_elo(score + side * Z * error) for side in (-1, 0, 1))
    margin = (high - low) / 2 if error and low is not None and high is not None else None
    return Difference(
        score,
        elo,
        margin,
        (low, high) if error else (None, None),
        NormalDist().cdf((score - 0.5) / error) if error else None,
    )


def _elo(score: float) -> float | None:
    return ELO_A_LOGIT * math.log(score / (1 - score)) if 0 < score < 1 else None
