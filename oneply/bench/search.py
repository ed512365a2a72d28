"""What a leaf of the tree search costs, inside the network and outside it."""

import time

import msgspec

from oneply.bench.workload import sample_boards
from oneply.play.search_player import SearchPlayer
from oneply.play.spec import open_model, parse_model_spec

_EVALUATIONS = 400


def run(player: str) -> dict[str, object]:
    source, options = parse_model_spec(player)
    model, boards = open_model(source, options), sample_boards(16)
    searcher = SearchPlayer(player, model, msgspec.structs.replace(options, search=options.search or _EVALUATIONS))
    model.warm_up()

    def cost(at_once: int) -> dict[str, float]:
        leaves, before, started = 0, model.seconds, time.perf_counter()
        for first in range(0, len(boards), at_once):
            searcher.grow(trees := searcher.plant(boards[first : first + at_once]))
            leaves += sum(tree.evaluations for tree in trees)
        inside = model.seconds - before
        outside = time.perf_counter() - started - inside
        return {"network_ms_a_leaf": 1000 * inside / leaves, "other_ms_a_leaf": 1000 * outside / leaves}

    return {"one_game": cost(1), "sixteen_games": cost(len(boards))}
