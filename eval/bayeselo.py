"""BayesElo's model (Rémi Coulom), with that program's default constants.

With f(x) = 1 / (1 + 10^(x/400)) and d White's rating less Black's, White wins with probability
f(-d - advantage + draw) and Black with f(d + advantage + draw). A draw is then as likely as a win and a loss together,
up to a constant.
"""

import numpy as np
from scipy import sparse, special

from oneply.eval.statistics import ELO_A_LOGIT, Z

ADVANTAGE, DRAW, PRIOR = 32.8, 97.3, 2.0
_MOST_STEPS, _CLOSE_ENOUGH = 100, 1e-6
_RIDGE = 1e-9  # Adding a constant to all ratings changes nothing, so the Hessian alone is singular.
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

    def cost(logits: np.ndarray) -> float:
        win, loss = chances(logits)
        return -float(np.sum(special.xlogy(wins, win) + special.xlogy(losses, loss)))

    def derivatives(logits: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        win, loss = chances(logits)
        pull, curvature = losses * (1 - loss) - wins * (1 - win), wins * win * (1 - win) + losses * loss * (1 - loss)
        links = sparse.coo_array((curvature, (first, second)), (players, players))
        return np.bincount(first, pull) - np.bincount(second, pull), sparse.csr_array(
            sparse.csgraph.laplacian(links + links.T)
        )

    # Newton's method. First-order ones need thousands of steps on a long chain of players.
    logits = np.zeros(players)
    for _ in range(_MOST_STEPS):
        gradient, hessian = derivatives(logits)
        hessian += _RIDGE * sparse.eye_array(players)
        step = sparse.linalg.cg(
            hessian, -gradient, rtol=1e-6, atol=1e-10, M=sparse.diags_array(1 / hessian.diagonal())
        )[0]
        before = cost(logits)
        while np.abs(step).max() > _CLOSE_ENOUGH and not cost(logits + step) < before:
            step /= 2
        logits += step
        if np.abs(step).max() <= _CLOSE_ENOUGH:
            break
    _, groups = sparse.csgraph.connected_components(sparse.coo_array((wins, (first, second))), directed=False)
    logits -= (np.bincount(groups, logits) / np.bincount(groups))[groups]
    win, loss = chances(logits)
    curvature = wins * win * (1 - win) + losses * loss * (1 - loss)
    return _SCALE * logits, _SCALE * Z / np.sqrt(np.bincount(first, curvature) + np.bincount(second, curvature)), groups
