"""Positions to score rules on, each with what every legal move gives away."""

import dataclasses
import functools
import itertools
import random
from collections import Counter
from collections.abc import Iterator, Sequence

import chess
import numpy as np

from oneply.board.pgn import UnusableGameError, count_unplayed, replay
from oneply.board.tokens import ACTION_MOVES, Snapshot, decode_fen, encode_snapshots, snapshot
from oneply.board.values import to_scores, win_probability
from oneply.core.progress import progress
from oneply.datasets.dataset import Data, Split
from oneply.datasets.game_files import no_usable_games, read_games
from oneply.eval.resumption import remembered
from oneply.play.player import Evaluation, Player
from oneply.storage.places import Locations

MAX_POSITIONS = 1_000_000
_MOST_CENTIPAWNS = 2000  # What a mate counts as.


@dataclasses.dataclass(frozen=True)
class Valued:
    board: chess.Board
    moves: list[chess.Move]
    values: np.ndarray
    unit: str

    @property
    def regrets(self) -> np.ndarray:
        return self.values.max() - self.values

    @property
    def centipawn_regrets(self) -> np.ndarray | None:
        if self.unit != "win probability":
            return None
        centipawns = to_scores(self.values).clip(-_MOST_CENTIPAWNS, _MOST_CENTIPAWNS)
        return centipawns.max() - centipawns


@dataclasses.dataclass(frozen=True)
class GameSample:
    boards: list[chess.Board]
    game_numbers: list[int]
    games: int
    positions: int  # That the sample was drawn from.
    skipped: dict[str, int]


def sample_games(games: Locations, size: int, max_games: int | None, seed: int) -> GameSample:
    """A uniform draw from the positions before each move."""
    kept: list[tuple[Snapshot, int]] = []
    rng, skipped, accepted, seen = random.Random(seed), Counter[str](), 0, 0
    with progress("Reading games", max_games) as bar:
        for positions in itertools.islice(_replayed(games, skipped), max_games):
            for position in positions:
                if (seen := seen + 1) <= size:
                    kept.append((position, accepted))
                elif (place := rng.randrange(seen)) < size:
                    kept[place] = position, accepted
            bar.update(accepted := accepted + 1)
    if not kept:
        raise no_usable_games(skipped)
    boards = [chess.Board(decode_fen(tokens)) for tokens in encode_snapshots([position for position, _ in kept])]
    return GameSample(boards, [number for _, number in kept], accepted, seen, dict(skipped))


def _replayed(games: Locations, skipped: Counter[str]) -> Iterator[list[Snapshot]]:
    for game in read_games(games):
        try:
            if not (played := replay(game, snapshot, until_null_move=True)).observed:
                raise UnusableGameError("no moves")
            skipped += count_unplayed(played.plies_left_out)
            yield played.observed
        except UnusableGameError as reason:
            skipped[str(reason)] += 1


def labelled(data: Data, split: Split, size: int) -> list[Valued]:
    """Stored positions are mixed, so the first are a fair sample."""
    each = ((block, index) for block in data.blocks(split) for index in range(len(block)))
    return [
        Valued(
            chess.Board(decode_fen(block.boards[index])),
            [ACTION_MOVES[action] for action in block.actions[block.moves_of(index)]],
            win_probability(block.scores[block.moves_of(index)]),
            "win probability",
        )
        for block, index in itertools.islice(each, size)
    ]


def valued_by(player: Player, boards: Sequence[chess.Board]) -> list[Valued]:
    valued: list[Valued] = []
    with progress(f"Asking {player.name}", len(boards)) as bar:
        for start in range(0, len(boards), player.batch_size):
            batch = boards[start : start + player.batch_size]
            answers = remembered([player], [board.fen() for board in batch], functools.partial(_ask, player, batch))
            for board, (moves, values, unit) in zip(batch, answers, strict=True):
                valued.append(Valued(board, list(map(chess.Move.from_uci, moves)), np.array(values), unit))
            bar.update(len(valued))
    return valued


def _ask(player: Player, boards: Sequence[chess.Board]) -> list[tuple[list[str], list[float], str]]:
    return [([move.uci() for move in each.moves], *_values(each)) for each in player.evaluate(boards)]


def _values(evaluation: Evaluation) -> tuple[list[float], str]:
    if evaluation.win_probabilities is not None:
        return evaluation.win_probabilities.tolist(), "win probability"
    if evaluation.move_probabilities is not None:
        return evaluation.move_probabilities.tolist(), "move probability"
    return np.eye(len(evaluation.moves))[evaluation.ranking()[0]].tolist(), "first choice"
