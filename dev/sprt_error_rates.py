"""How often `tournament --sprt` errs, by simulation: python -m dev.sprt_error_rates ELO0 ELO1 SCALE TRIALS"""

import math
import sys
from typing import cast

import numpy as np
from scipy import optimize

from oneply.eval.sprt import EloScale, Sprt
from oneply.eval.statistics import ELO_A_LOGIT

POINTS = np.linspace(0, 2, 5)


def pair_chances(elo: float, scale: EloScale, draws: float) -> np.ndarray:
    """Of each number of points, from two independent games with this share of draws."""

    def game(score: float) -> np.ndarray:
        return np.array([1 - score - draws / 2, draws, score - draws / 2])

    def normalized_elo(score: float) -> float:
        return 2 * ELO_A_LOGIT * (score - 0.5) / math.sqrt(game(score) @ (np.array([0, 0.5, 1]) - score) ** 2)

    if scale == "logistic":
        score = 1 / (1 + math.exp(-elo / ELO_A_LOGIT))
    else:
        score = optimize.brentq(lambda score: normalized_elo(score) - elo, draws / 2, 1 - draws / 2)
    return np.convolve(game(score), game(score))


def error_rates(
    elo0: float, elo1: float, scale: EloScale, *, draws: float, trials: int, rng: np.random.Generator
) -> dict[str, float]:
    figures, pairs = {}, []
    for name, truth, wrong in (("false_h1", elo0, "H1"), ("false_h0", elo1, "H0")):
        edges, tests = np.cumsum(pair_chances(truth, scale, draws)), [Sprt(elo0, elo1, scale) for _ in range(trials)]
        for test in tests:
            while not test.accepted:
                test.add(POINTS[np.searchsorted(edges[:-1], rng.random())])
            pairs.append(sum(test.pairs))
        figures[name] = float(np.mean([test.accepted == wrong for test in tests]))
    return figures | {"mean_games": 2 * float(np.mean(pairs))}


if __name__ == "__main__":
    elo0, elo1, scale, trials = sys.argv[1:]
    rng = np.random.default_rng(0)
    print(error_rates(float(elo0), float(elo1), cast(EloScale, scale), draws=0.3, trials=int(trials), rng=rng))
