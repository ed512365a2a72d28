"""Draws the puzzles solved against the evaluations a move: python scripts/search_strength.py PUZZLES.csv COUNT PLOT

Results gather in PLOT.json, so that running it again continues.
"""

import json
import sys
from pathlib import Path

import oneply
from oneply.eval.plots import new_figure, save_figure

EVALUATIONS = (1, 4, 12, 32, 100, 400)


def main(puzzles: str, count: int, plot: str) -> None:
    store = Path(f"{plot}.json")
    results = json.loads(store.read_text()) if store.exists() else {}
    for evaluations in map(str, EVALUATIONS):
        if evaluations not in results:
            with oneply.load_player(f"default:search={evaluations}") as player:
                tally = oneply.solve_puzzles(player, puzzles, limit=count).overall
            results[evaluations] = [100 * share for share in (tally.accuracy, *tally.interval)]
            store.write_text(json.dumps(results))
        print(f"search={evaluations}: {results[evaluations][0]:.1f}%", flush=True)
    figure = new_figure(7, 4.2)
    axes, (solved, low, high) = figure.subplots(), zip(*(results[str(each)] for each in EVALUATIONS), strict=True)
    axes.plot(EVALUATIONS, solved, marker="o")
    axes.fill_between(EVALUATIONS, low, high, alpha=0.15)
    axes.set(xscale="log", xlabel="Network evaluations a move", ylabel=f"Of {count} puzzles (%), with 95% interval")
    axes.set_xticks(EVALUATIONS, map(str, EVALUATIONS))
    axes.grid(alpha=0.3)
    save_figure(figure, plot, replace=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
