"""The UCI engine's model, and the moves that it finds."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import chess
import numpy as np

from oneply.board.context import Situation
from oneply.core.errors import OneplyError
from oneply.play.human_player import HumanPlayer, valuer
from oneply.play.network_player import NetworkOptions, NetworkPlayer
from oneply.play.player import Evaluation, choose_move
from oneply.play.search_player import SearchPlayer
from oneply.play.spec import model_player, open_model
from oneply.play.tree import Tree
from oneply.play.uci.limits import Limits
from oneply.play.uci.options import Options
from oneply.play.uci.report import Report

_INFO_SECONDS = 0.2


class Decision(NamedTuple):
    """The last `info` lines of a search, and what follows `bestmove`."""

    info: list[str]
    best: str = "(none)"


class Thinker:
    """Keeps one player, and replaces it when the options call for another."""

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
        model.warm_up(batches=wanted.search > 1, dtype=wanted.dtype)
        self._player, self._wanted = model_player(source, model, wanted), wanted
        if isinstance(self._player, HumanPlayer):
            valuer().model.warm_up(batches=False)
        return self._player

    def think(self, board: chess.Board | None, limits: Limits, options: Options, say: Callable[..., None]) -> Decision:
        """Finds a move. A search tells `say` of its progress several times a second."""
        if board is None:
            raise OneplyError("There is no valid position to play from.")
        if not any(board.legal_moves):
            return Decision([f"info depth 0 score {'mate 0' if board.is_check() else 'cp 0'}"])
        player, board = self.prepare(options), board.copy()
        report = Report(board, options)
        if isinstance(player, SearchPlayer):
            tree = _search(player, board, limits, lambda tree: say(*report.variations(player.conclude(tree), tree)))
            evaluation = player.conclude(tree)
        elif isinstance(player, HumanPlayer):
            situation = Situation(player.rating, player.rating, limits.clock)
            tree, evaluation = None, player.consider([board], [situation])[0]
        else:
            tree, evaluation = None, player.evaluate([board])[0]
        evaluation = _restricted(evaluation, limits.moves)
        move = player.choose(evaluation)
        chosen = evaluation.moves.index(move)
        info = [*report.move_stats(evaluation, chosen), *report.variations(evaluation, tree, chosen)]
        board.push(move)
        if not options.is_on("Ponder") or not any(board.legal_moves):
            return Decision(info, move.uci())
        expected = tree.line(chosen)[1:] if tree else [choose_move(player.evaluate([board])[0])]
        return Decision(info, f"{move.uci()} ponder {expected[0].uci()}" if expected else move.uci())


def _search(player: SearchPlayer, board: chess.Board, limits: Limits, show: Callable[[Tree], None]) -> Tree:
    (tree,) = player.plant([board])
    barred = np.array([move.uci() not in limits.moves for move in tree.root.moves])
    if not barred.all():
        tree.root.blocked[barred] = True
    nodes = 2 if len(tree.root.moves) == 1 else limits.nodes

    def is_done() -> bool:
        if limits.is_over() or tree.simulations >= nodes:
            return True
        return limits.depth is not None and len(tree.line(player.conclude(tree).ranking()[0])) >= limits.depth

    shown_at = time.monotonic()

    def after_each_batch() -> bool:
        nonlocal shown_at
        if is_done():
            return True
        if time.monotonic() - shown_at >= _INFO_SECONDS:
            shown_at = time.monotonic()
            show(tree)
        return False

    player.grow([tree], after_each_batch)
    return tree


def _restricted(evaluation: Evaluation, allowed: Sequence[str]) -> Evaluation:
    keep = np.array([move.uci() in allowed for move in evaluation.moves])
    return (
        dataclasses.replace(evaluation, preferences=np.where(keep, evaluation.preferences, -np.inf))
        if keep.any()
        else evaluation
    )
