"""The UCI engine's moves, and the `info` lines that go with them."""

import dataclasses
import time
from collections.abc import Callable, Sequence

import chess
import numpy as np

from oneply.board.values import to_scores
from oneply.core.errors import OneplyError
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.play.player import Evaluation, choose_move
from oneply.play.search_player import SearchPlayer
from oneply.play.spec import model_player, open_model
from oneply.play.tree import Tree
from oneply.play.uci.limits import Limits
from oneply.play.uci.options import Options

_SUREST = 0.9999  # Keeps a score in centipawns finite.


class Thinker:
    def __init__(self) -> None:
        self._player: NetworkPlayer | None = None
        self._wanted = NetworkOptions()

    def prepare(self, options: Options) -> NetworkPlayer:
        """Loads and compiles whatever `options` call for, so that no move has to."""
        source, wanted = options.player()
        player, self._player = self._player, None  # After a failure, the old weights must not play on unnoticed.
        if player and (player.name, self._wanted) == (source, wanted):
            self._player = player
            return player
        is_loaded = player and (player.name, self._wanted.step, self._wanted.weights) == (
            source,
            wanted.step,
            wanted.weights,
        )
        model = player.model if player and is_loaded else open_model(source, wanted)
        model.warm_up(batches=wanted.search > 1)
        self._player, self._wanted = model_player(source, model, wanted), wanted
        return self._player

    def think(
        self, board: chess.Board | None, limits: Limits, options: Options, say: Callable[[str], None]
    ) -> str | None:
        """What follows `bestmove`, or None if there is no legal move."""
        if board is None:
            raise OneplyError("There is no valid position to play from.")
        if not any(board.legal_moves):
            say(f"info depth 0 score {'mate 0' if board.is_check() else 'cp 0'}")
            return None
        player, board, started = self.prepare(options), board.copy(), time.monotonic()
        tree = _search(player, board, limits) if isinstance(player, SearchPlayer) else None
        evaluation = player.conclude(tree) if tree and isinstance(player, SearchPlayer) else player.evaluate([board])[0]
        evaluation = _restricted(evaluation, limits.moves)
        move = player.choose(evaluation)
        first = evaluation.moves.index(move)
        order = [
            first,
            *(index for index in evaluation.ranking() if index != first and np.isfinite(evaluation.preferences[index])),
        ]
        nodes, elapsed = tree.simulations if tree else len(evaluation.moves), time.monotonic() - started
        effort = f"nodes {nodes} time {round(1000 * elapsed)}"
        chances = (
            np.full(len(evaluation.moves), 0.5)
            if evaluation.win_probabilities is None
            else evaluation.win_probabilities
        )
        if options.is_on("VerboseMoveStats"):
            odds = evaluation.move_probabilities
            for index in order:
                verdict = f"wins {chances[index]:.1%}" if odds is None else f"is played {odds[index]:.1%}"
                say(f"info string {evaluation.moves[index].uci()} {verdict}")
        for rank, index in enumerate(order[: max(int(options["MultiPV"]), 1)], 1):
            line = tree.line(index) if tree else [evaluation.moves[index]]
            mate = (tree and tree.mate_in(index)) or _mates(board, line[0])
            depth = f"depth {len(line)} seldepth {tree.depth if tree else 1}"
            score = _score(mate, chances[index], options.is_on("UCI_ShowWDL"))
            say(f"info {depth} multipv {rank} {score} {effort} pv {' '.join(each.uci() for each in line)}")
        board.push(move)
        if not options.is_on("Ponder") or not any(board.legal_moves):
            return move.uci()
        expected = tree.line(first)[1:] if tree else [choose_move(player.evaluate([board])[0])]
        return f"{move.uci()} ponder {expected[0].uci()}" if expected else move.uci()


def _search(player: SearchPlayer, board: chess.Board, limits: Limits) -> Tree:
    (tree,) = player.plant([board])
    barred = np.array([move.uci() not in limits.moves for move in tree.root.moves])
    if not barred.all():
        tree.root.blocked[barred] = True
    nodes = 2 if len(tree.root.moves) == 1 else limits.nodes
    player.grow([tree], lambda: limits.is_over() or tree.simulations >= nodes)
    return tree


def _restricted(evaluation: Evaluation, allowed: Sequence[str]) -> Evaluation:
    keep = np.array([move.uci() in allowed for move in evaluation.moves])
    return (
        dataclasses.replace(evaluation, preferences=np.where(keep, evaluation.preferences, -np.inf))
        if keep.any()
        else evaluation
    )


def _mates(board: chess.Board, move: chess.Move) -> int:
    board.push(move)
    mates = board.is_checkmate()
    board.pop()
    return int(mates)


def _score(mate: int, chance: float, with_wdl: bool) -> str:
    score = f"mate {mate}" if mate else f"cp {to_scores(np.clip([chance], 1 - _SUREST, _SUREST))[0]}"
    wins = round(1000 * chance)
    return f"score {score}" + (f" wdl {wins} 0 {1000 - wins}" if with_wdl else "")
