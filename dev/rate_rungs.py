"""Rates the ladder's rungs: python -m dev.rate_rungs FOLDER STOCKFISH_16 [OTHER_STOCKFISH...]

Each version's rungs play their neighbours, and some play Stockfish 16 at `UCI_Elo` levels. One fit by maximum
likelihood takes the levels at face value. Running it again continues the games in FOLDER.
"""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import special

import oneply
from oneply.cli.main import main
from oneply.core.errors import OneplyError
from oneply.eval.rungs import RUNGS
from oneply.eval.statistics import ELO_A_LOGIT, Z

# A level picks its move at a fixed depth, so a deeper search would change nothing. Each meets these rungs.
LEVELS = {1500: (3, (2, 3)), 1900: (5, (4, 5)), 2300: (7, (6,))}
GAMES = (120, 120, 120, 120, 120, 120, 120, 120, 80)  # By the stronger rung of a match.

Entrant = tuple[str, int] | int  # An engine with its rung, or a level.


def matches(engines: Sequence[str]) -> Iterator[tuple[Entrant, Entrant, int]]:
    for rung, engine in itertools.product(range(len(RUNGS)), engines):
        if rung:
            yield (engine, rung), (engine, rung - 1), GAMES[rung]
        for level, (_, rungs) in LEVELS.items():
            if rung in rungs:
                yield (engine, rung), level, GAMES[rung]


def spec_of(entrant: Entrant, reference: str) -> str:
    if isinstance(entrant, int):
        return f"stockfish:elo={entrant},depth={LEVELS[entrant][0]},cmd={reference}"
    return f"{RUNGS[entrant[1]]},cmd={entrant[0]}"


def fit(design: np.ndarray, offsets: np.ndarray, scores: np.ndarray, games: np.ndarray) -> tuple[np.ndarray, ...]:
    """Ratings, their 95% margins, and each match's Elo difference less the fitted one. Draws count as half a win."""
    ratings = np.linalg.lstsq(design, ELO_A_LOGIT * special.logit(scores) - offsets)[0]
    for _ in range(50):
        expected = special.expit((design @ ratings + offsets) / ELO_A_LOGIT)
        covariance = np.linalg.inv(design.T @ (design * (games * expected * (1 - expected))[:, None]))
        ratings += ELO_A_LOGIT * covariance @ design.T @ (games * (scores - expected))
    misfits = ELO_A_LOGIT * (special.logit(scores) - special.logit(expected))
    return ratings, Z * ELO_A_LOGIT * np.sqrt(covariance.diagonal()), misfits


def rate_rungs(arguments: Sequence[str]) -> None:
    if len(arguments) < 2:
        raise OneplyError(__doc__)
    folder, *engines = arguments
    unknown: list[Entrant] = list(itertools.product(engines, range(len(RUNGS))))
    played, results = list(matches(engines)), []
    for number, (first, second, games) in enumerate(played):
        specs = [spec_of(each, engines[0]) for each in (first, second)]
        report = oneply.play_tournament(specs, Path(folder, f"{number}.pgn"), games=games, seed=number)
        wins, draws, losses = report.cross_table[specs[0]][specs[1]]
        print(f"{first} against {second}: +{wins} ={draws} -{losses}", flush=True)
        results.append(((wins + draws / 2 + 0.25) / (games + 0.5), games))  # No score may be perfect.
    design = np.array([[(each == first) - (each == second) for each in unknown] for first, second, _ in played], float)
    offsets = np.array([-second if isinstance(second, int) else 0 for _, second, _ in played])
    ratings, margins, misfits = fit(design, offsets, *np.array(results).T)
    for engine, own, errors in zip(
        engines, *(np.split(each, len(engines)) for each in (ratings, margins)), strict=True
    ):
        print(engine, tuple(own.round().astype(int).tolist()), "±", errors.round().astype(int).tolist())
    print("Matches against the levels, less the fit:", misfits[offsets != 0].round().astype(int).tolist())


if __name__ == "__main__":
    main(rate_rungs)
