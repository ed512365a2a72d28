"""What `data info` says of the labels and the positions."""

from collections import Counter

import chess
import numpy as np

from oneply.board.tokens import ACTION_MOVES, decode_fen
from oneply.board.values import MAX_CENTIPAWNS, to_bins, win_probability
from oneply.datasets.dataset import Data
from oneply.datasets.positions import Positions
from oneply.eval.groups import PHASES, phase_of

_POSITIONS, _EXAMPLES, _BANDS = 2048, 3, 5


def how_labelled(data: Data) -> str | None:
    if not data.manifest or data.kind != "action_values":
        return None
    settings = data.manifest.settings
    if teacher := settings.get("teacher"):
        return f"by the teacher {teacher['name']}"
    search = settings.get("search")
    if not search:
        return None
    steps = [f"all moves to depth {search['depth']}" if search.get("depth") else f"{search['seconds_a_move']} s a move"]
    if search.get("best_depth"):
        lines = search.get("best_moves", 3)
        steps.append(f"then the best {'line' if lines == 1 else f'{lines} lines'} to depth {search['best_depth']}")
    if settings.get("syzygy"):
        steps.append("and Syzygy tables")
    preset = f"{settings['labels']}: " if settings.get("labels") else ""
    return preset + ", ".join(steps)


def describe_sample(data: Data) -> dict[str, object]:
    """Of the first positions, which are stored in a mixed order."""
    first = next((part for part in data.parts() if len(part)), None)
    sample = first.read(0, _POSITIONS) if first else Positions.concatenate([])
    if not len(sample):
        return {}
    boards = [chess.Board(decode_fen(tokens)) for tokens in sample.boards]
    phases = Counter(map(phase_of, boards))
    figures: dict[str, object] = {
        "positions": len(boards),
        "phases": {name: phases[name] / len(boards) for name in PHASES},
    }
    has_values = data.target != "behavioral_cloning"
    if has_values:
        counts = np.bincount(to_bins(win_probability(sample.scores), _BANDS), minlength=_BANDS)
        bands = [f"{band / _BANDS:.0%} to {(band + 1) / _BANDS:.0%}" for band in range(_BANDS)]
        figures["values"] = dict(zip(bands, (counts / counts.sum()).tolist(), strict=True))
        figures["mates"] = float(np.mean(np.abs(sample.scores) > MAX_CENTIPAWNS))
    has_moves = data.target != "state_value"
    examples = [_example(sample, row, board, has_moves, has_values) for row, board in enumerate(boards[:_EXAMPLES])]
    return figures | {"examples": examples}


def _example(sample: Positions, row: int, board: chess.Board, has_move: bool, has_value: bool) -> dict[str, object]:
    """With its best move, or the one that was played."""
    actions, scores = (column[sample.moves_of(row)] for column in (sample.actions, sample.scores))
    example: dict[str, object] = {"fen": board.fen()}
    if has_move:
        example["move"] = ACTION_MOVES[actions[scores.argmax()]].uci()
    return example | ({"win_probability": float(win_probability(scores).max())} if has_value else {})
