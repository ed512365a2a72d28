"""The sequential probability ratio test on pairs of games, as fastchess and Fishtest run it.

It is a generalised SPRT: under each hypothesis, the five outcomes of a pair get the probabilities that fit the counts
best among all that give the hypothesis's Elo (Van den Bergh, "Comments on normalized Elo").
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from oneply.core.errors import OneplyError, unknown
from oneply.eval.statistics import ELO_A_LOGIT

EloScale = Literal["logistic", "normalized"]

ERROR_RATE = 0.05  # Of either kind.
BOUND = math.log((1 - ERROR_RATE) / ERROR_RATE)
_LARGEST_ELO = {"logistic": 1000, "normalized": 200}  # From 231 on, its fit cannot start from equal probabilities.
_SCORES = np.linspace(0, 1, 5)
_UNSEEN = 1e-3  # The count of an outcome that has not occurred.
_MOST_ITERATIONS, _CLOSE_ENOUGH = 10, 1e-4  # As in fastchess.


@dataclasses.dataclass
class Sprt:
    """Of the first player against the second: H0 says that it is `elo0` stronger, and H1 that it is `elo1`."""

    elo0: float
    elo1: float
    scale: EloScale = "logistic"
    pairs: list[int] = dataclasses.field(default_factory=lambda: [0] * 5)  # That scored 0, 0.5, 1, 1.5 and 2.
    llr: float = 0.0  # The log-likelihood ratio, of H1 to H0.
    bounds: tuple[float, float] = (-BOUND, BOUND)
    accepted: Literal["H0", "H1"] | None = None

    def __post_init__(self) -> None:
        if self.scale not in get_args(EloScale):
            raise unknown("Elo scale", self.scale, get_args(EloScale))
        if not -(most := _LARGEST_ELO[self.scale]) <= self.elo0 < self.elo1 <= most:
            raise OneplyError(f"--sprt takes a lower and then a higher Elo within ±{most}, as in --sprt 0 20.")

    def add(self, points: float) -> None:
        """One pair's. The test is over once a hypothesis is accepted."""
        self.pairs[round(2 * points)] += 1
        self.llr = log_likelihood_ratio(self.pairs, self.elo0, self.elo1, self.scale)
        self.accepted = "H1" if self.llr >= BOUND else "H0" if self.llr <= -BOUND else None


def log_likelihood_ratio(pairs: Sequence[int], elo0: float, elo1: float, scale: EloScale) -> float:
    """From the counts of pairs that scored 0, 0.5, 1, 1.5 and 2.

    >>> round(log_likelihood_ratio([223, 9863, 21279, 10037, 246], 0.5, 2.5, "logistic"), 2)
    -3.07
    """
    counts = np.maximum(pairs, _UNSEEN)
    fit = _fit_logistic if scale == "logistic" else _fit_normalized
    return float(counts @ np.log(fit(counts / counts.sum(), elo1) / fit(counts / counts.sum(), elo0)))


def _fit_logistic(seen: np.ndarray, elo: float) -> np.ndarray:
    return _likeliest(seen, _SCORES - 1 / (1 + math.exp(-elo / ELO_A_LOGIT)))


def _fit_normalized(seen: np.ndarray, elo: float) -> np.ndarray:
    """This Elo fixes (mean - 1/2) / deviation. That is not linear in the probabilities, so the fit is repeated."""
    ratio, fitted = elo / (math.sqrt(2) * ELO_A_LOGIT), np.full(len(seen), 1 / len(seen))
    for _ in range(_MOST_ITERATIONS):
        squares = (_SCORES - fitted @ _SCORES) ** 2
        deviation = math.sqrt(fitted @ squares)
        before, fitted = fitted, _likeliest(seen, _SCORES - 0.5 - ratio * (deviation + squares / deviation) / 2)
        if np.abs(fitted - before).max() < _CLOSE_ENOUGH:
            break
    return fitted


def _likeliest(seen: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The distribution that best explains `seen`, of those under which `values` average 0."""
    from scipy import optimize

    low, high = (-(1 - 1e-14) / extreme for extreme in (values.max(), values.min()))
    multiplier = optimize.brentq(lambda each: seen @ (values / (1 + each * values)), low, high, xtol=1e-15)
    return seen / (1 + multiplier * values)
