"""BayesElo's model (Rémi Coulom), with that program's default constants.

With f(x) = 1 / (1 + 10^(x/400)) and d White's rating less Black's, White wins with probability
f(-d - advantage + draw) and Black with f(d + advantage + draw). A draw is then as likely as a win and a loss together,
up to a constant.
"""

import numpy as np
from scipy import optimize, sparse, special

from oneply.eval.statistics import ELO_A_LOGIT, Z

ADVANTAGE, DRAW, PRIOR = 32.8, 97.3, 2.0
_DRAW_ODDS = 10 ** (-DRAW / 400)
_SCALE = ELO_A_LOGIT * 4 * _DRAW_ODDS / (1 + _DRAW_ODDS) ** 2  # Makes small differences match plain Elo.


def fit(white: np.ndarray, black: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each player's rating, 95% margin and group, from games given as two player numbers and White's score.

    Players in different groups are not connected by games. Each group's mean rating is 0.
    """
    players = int(max(white.max(), black.max())) + 1
    games = np.bincount(np.concatenate([white, black]))
    # Each game brings its share of both players' virtual draws, with either colour.
    virtual = PRIOR / 4 * (1 / games[white] + 1 / games[black])
    first, second = np.concatenate([white, black]), np.concatenate([black, white])
    wins = np.concatenate([(scores >= 0.5) + virtual, virtual])
    losses = np.concatenate([(scores <= 0.5) + virtual, virtual])

    def chances(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lead = logits[first] - logits[second] + ADVANTAGE / ELO_A_LOGIT
        return special.expit(lead - DRAW / ELO_A_LOGIT), special.expit(-lead - DRAW / ELO_A_LOGIT)

    def cost(logits: np.ndarray) -> tuple[float, np.ndarray]:
        win, loss = chances(logits)
        pull = losses * (1 - loss) - wins * (1 - win)
        return -(wins @ np.log(win) + losses @ np.log(loss)), np.bincount(first, pull) - np.bincount(second, pull)

    logits = optimize.minimize(cost, np.zeros(players), jac=True, method="L-BFGS-B", tol=1e-13).x
    _, groups = sparse.csgraph.connected_components(sparse.coo_array((wins, (first, second))), directed=False)
    logits -= (np.bincount(groups, logits) / np.bincount(groups))[groups]
    win, loss = chances(logits)
    curvature = wins * win * (1 - win) + losses * loss * (1 - loss)
    return _SCALE * logits, _SCALE * Z / np.sqrt(np.bincount(first, curvature) + np.bincount(second, curvature)), groups
