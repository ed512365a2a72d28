"""Games of a searching model against itself, as training data."""

import dataclasses
from collections.abc import Callable, Sequence

import chess
import numpy as np

from oneply.board.tokens import Snapshot, encode_moves, encode_snapshots, snapshot
from oneply.board.values import mate_score, values_to_scores
from oneply.datasets.positions import Positions
from oneply.eval.referee import Referee
from oneply.play.player import Evaluation, choose_move
from oneply.play.search_player import SearchPlayer
from oneply.play.tree import Tree

_NOISE_SHARE, _NOISE_ALPHA = 0.25, 0.3
_SAMPLED_PLIES = 16  # Played in proportion to visits. After them the best move is played.
_LONGEST_GAME = 400  # In plies. Then it counts as a draw.
_MOST_VISITS = np.iinfo(np.int16).max


@dataclasses.dataclass
class _Turn:
    position: Snapshot
    actions: np.ndarray
    scores: np.ndarray  # The search's means, until the result replaces that of the move played.
    visits: np.ndarray
    played: int


def play_itself(
    player: SearchPlayer, starts: Sequence[chess.Board], rng: np.random.Generator, advance: Callable[[int], None]
) -> Positions:
    """Plays one game from each start, all together. After each ply, `advance` is told how many it ended."""
    referee, games = Referee("off"), [(board.copy(), list[_Turn]()) for board in starts]
    running = games
    while running:
        trees = player.plant([board for board, _ in running])
        for tree in trees:
            noise = rng.dirichlet(np.full(len(tree.root.moves), _NOISE_ALPHA))
            tree.root.priors = (1 - _NOISE_SHARE) * tree.root.priors + _NOISE_SHARE * noise
        player.grow(trees)
        for (board, turns), tree in zip(running, trees, strict=True):
            turns.append(_take_turn(player, board, tree, rng if len(turns) < _SAMPLED_PLIES else None))
        running = [
            (board, turns) for board, turns in running if len(turns) < _LONGEST_GAME and not referee.ending(board)
        ]
        advance(len(trees) - len(running))

    for board, turns in games:
        for plies_left, turn in enumerate(reversed(turns)):
            moves_to_mate = -(plies_left + 1) // 2 if plies_left % 2 else plies_left // 2 + 1
            turn.scores[turn.played] = mate_score(moves_to_mate) if board.is_checkmate() else 0
    every = [turn for _, turns in games for turn in turns]
    return Positions(
        encode_snapshots([turn.position for turn in every]),
        np.array([len(turn.actions) for turn in every], np.uint8),
        np.concatenate([turn.actions for turn in every]),
        np.concatenate([turn.scores for turn in every]),
        visits=np.concatenate([turn.visits for turn in every]),
    )


def _take_turn(player: SearchPlayer, board: chess.Board, tree: Tree, rng: np.random.Generator | None) -> _Turn:
    root, evaluation = tree.root, player.conclude(tree)
    visits = root.visits - 1
    if tree.is_decided:  # The search stopped early, so the visits do not show what it found.
        visits = 1.0 * (evaluation.preferences == evaluation.preferences.max())
    by_visits = Evaluation(root.moves, np.log(np.maximum(visits, 1e-9)))
    move = choose_move(by_visits, 1, rng) if rng else choose_move(evaluation)
    played = root.moves.index(move)
    visits[played] = max(visits[played], 1)
    scores = values_to_scores(root.means, player.model.config.mate_share)
    turn = _Turn(
        snapshot(board), encode_moves(root.moves), scores, visits.clip(0, _MOST_VISITS).astype(np.int16), played
    )
    board.push(move)
    return turn
