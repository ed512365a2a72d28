"""regret = floor + a / parameters^alpha + b / positions^beta, with both counts in millions (Hoffmann et al. 2022)."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import scipy.optimize
from numpy.typing import ArrayLike

from oneply.core.errors import OneplyError

FORMAT_VERSION = 1
MOST_EPOCHS = 4  # Beyond that, a repeated position is worth far less than a new one (Muennighoff et al. 2023).
_UNIT = 1e6
_FEWEST_POINTS, _FEWEST_VALUES, _LEAST_RANGE = 9, 3, 3
_MOST_CORRELATION, _MOST_SCATTER = 0.9, 0.1
_LARGEST_EXPONENT = 2.0
_STARTING_EXPONENTS = (0.15, 0.4, 0.9)
_RESAMPLES, _CONFIDENCE = 200, 0.95
_LEFT_OUT_SHARE = 1 / 6


class Point(msgspec.Struct, frozen=True):
    run: str
    parameters: int
    positions: int  # Trained on.
    regret: float


class Coefficients(NamedTuple):
    floor: float
    a: float
    alpha: float
    b: float
    beta: float

    def regret(self, parameters: ArrayLike, positions: ArrayLike) -> np.ndarray:
        for_size = self.a * (np.asarray(parameters) / _UNIT) ** -self.alpha
        for_data = self.b * (np.asarray(positions) / _UNIT) ** -self.beta
        return self.floor + for_size + for_data


class Check(msgspec.Struct, frozen=True):
    """One of the largest runs, as a law that was fitted without them predicts it."""

    run: str
    regret: float
    predicted: float


class Law(msgspec.Struct, frozen=True):
    format_version: int
    coefficients: dict[str, float]
    intervals: dict[str, tuple[float, float]]  # At 95%.
    scatter: float  # The standard deviation of the points about the law, as a share of their regret.
    held_out_error: float  # The largest of the checks, as a share of its regret.
    checks: list[Check]
    points: list[Point]
    resampled: list[Coefficients]  # Fits to resampled residuals, from which any prediction gets its interval.

    def predict(self, parameters: ArrayLike, positions: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The regret, and the ends of its interval. That holds only if the law's form does."""
        low, high = _interval([each.regret(parameters, positions) for each in self.resampled])
        return Coefficients(**self.coefficients).regret(parameters, positions), low, high


def fit_law(points: Sequence[Point]) -> Law:
    _require_support(points)
    parameters, positions, regrets = _columns(points)
    best = _fit(parameters, positions, regrets)
    fitted = best.regret(parameters, positions)
    # A fit takes up some of the noise, so its residuals understate it.
    freedom = len(points) - len(best)
    residuals = np.log(regrets / fitted) * math.sqrt(len(points) / freedom)
    scatter = math.sqrt(np.mean(residuals**2))
    if scatter > _MOST_SCATTER:
        raise OneplyError(
            f"These runs lie {scatter:.0%} off the best law, which is too far for it to mean anything. "
            "Check that none diverged, and that each has a learning rate that suits it."
        )
    rng, resampled = np.random.default_rng(0), []
    for _ in range(_RESAMPLES):
        uncertainty = math.sqrt(freedom / rng.chisquare(freedom))  # Of the noise's size, from so few points.
        noise = uncertainty * rng.choice(residuals, len(points))
        resampled.append(_refined(best, parameters, positions, fitted * np.exp(noise))[1])
    low, high = _interval(resampled).tolist()
    checks = _check_on_largest(points)
    return Law(
        format_version=FORMAT_VERSION,
        coefficients=best._asdict(),
        intervals=dict(zip(Coefficients._fields, zip(low, high, strict=True), strict=True)),
        scatter=scatter,
        held_out_error=max(abs(each.predicted / each.regret - 1) for each in checks),
        checks=checks,
        points=list(points),
        resampled=resampled,
    )


def _require_support(points: Sequence[Point]) -> None:
    remedy = "Sweep three or more sizes, each over three or more `positions`."
    if len(points) < _FEWEST_POINTS:
        raise OneplyError(
            f"A law needs {_FEWEST_POINTS} finished runs of unlike size or length, not {len(points)}. {remedy}"
        )
    parameters, positions, _ = _columns(points)
    for name, counts in (("parameters", parameters), ("positions", positions)):
        if len(set(counts)) < _FEWEST_VALUES or counts.max() < _LEAST_RANGE * counts.min():
            raise OneplyError(
                f"A law needs {_FEWEST_VALUES} or more numbers of {name}, the largest at least {_LEAST_RANGE} times "
                f"the smallest. These runs have {len(set(counts))}, from {counts.min():,.0f} to {counts.max():,.0f}."
            )
    if abs(np.corrcoef(np.log(parameters), np.log(positions))[0, 1]) > _MOST_CORRELATION:
        raise OneplyError(f"In these runs size and length change together, so neither's effect shows. {remedy}")


def _check_on_largest(points: Sequence[Point]) -> list[Check]:
    by_compute = sorted(points, key=lambda each: each.parameters * each.positions)
    count = math.ceil(_LEFT_OUT_SHARE * len(points))
    law = _fit(*_columns(by_compute[:-count]))
    return [Check(e.run, e.regret, float(law.regret(e.parameters, e.positions))) for e in by_compute[-count:]]


def _columns(points: Sequence[Point]) -> np.ndarray:
    return np.array([(each.parameters, each.positions, each.regret) for each in points], float).T


def _interval(samples: ArrayLike) -> np.ndarray:
    return np.quantile(np.asarray(samples), [(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2], axis=0)


def _fit(parameters: np.ndarray, positions: np.ndarray, regrets: np.ndarray) -> Coefficients:
    """The problem has local minima. But for given exponents it is linear, which gives good places to start from."""
    fits = []
    for alpha, beta in itertools.product(_STARTING_EXPONENTS, repeat=2):
        terms = np.column_stack([np.ones(len(regrets)), (parameters / _UNIT) ** -alpha, (positions / _UNIT) ** -beta])
        (floor, a, b), _ = scipy.optimize.nnls(terms / regrets[:, None], np.ones(len(regrets)))
        fits.append(_refined(Coefficients(floor, a, alpha, b, beta), parameters, positions, regrets))
    return min(fits)[1]


def _refined(
    start: Coefficients, parameters: np.ndarray, positions: np.ndarray, regrets: np.ndarray
) -> tuple[float, Coefficients]:
    """By least squares on the logarithm. Returns what is left of them too."""

    def residuals(values: np.ndarray) -> np.ndarray:
        return np.log(Coefficients(*values).regret(parameters, positions) / regrets)

    highest = Coefficients(np.inf, np.inf, _LARGEST_EXPONENT, np.inf, _LARGEST_EXPONENT)
    found = scipy.optimize.least_squares(residuals, start, bounds=(0, highest), x_scale="jac", ftol=1e-5)
    return found.cost, Coefficients(*found.x.tolist())
