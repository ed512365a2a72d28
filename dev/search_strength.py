"""The puzzles that the shipped model solves, against its evaluations a move."""

from pathlib import Path

import oneply
from oneply.eval.plots import new_figure, save_figure

EVALUATIONS = (1, 4, 16, 64)


def measure(puzzles: Path, count: int, plot: Path) -> dict[int, float]:
    tallies = [oneply.solve_puzzles(f"default:search={each}", puzzles, limit=count).overall for each in EVALUATIONS]
    figure = new_figure(7, 4.2)
    axes = figure.subplots()
    axes.plot(EVALUATIONS, [100 * each.accuracy for each in tallies], marker="o")
    low, high = ([100 * each.interval[end] for each in tallies] for end in (0, 1))
    axes.fill_between(EVALUATIONS, low, high, alpha=0.15)
    axes.set(xscale="log", xlabel="Network evaluations a move", ylabel=f"Of {count} puzzles (%), with 95% interval")
    axes.set_xticks(EVALUATIONS, map(str, EVALUATIONS))
    axes.grid(alpha=0.3)
    save_figure(figure, plot, replace=True)
    return {evaluations: each.accuracy for evaluations, each in zip(EVALUATIONS, tallies, strict=True)}
