"""The UCI engine's moves, and the `info` lines that go with them."""

import dataclasses
import time
from collections.abc import Callable, Sequence

import chess
import numpy as np

from oneply.core.errors import OneplyError
from oneply.core.values import to_scores
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import Evaluation, choose_move
from oneply.play.uci_options import Options

_SUREST = 0.9999  # Keeps a score in centipawns finite.


class Thinker:
    def __init__(self) -> None:
        self._player: NetworkPlayer | None = None

    def prepare(self, options: Options) -> NetworkPlayer:
        """Loads and compiles whatever `options` call for, so that no move has to."""
        source, wanted = options.player()
        player, self._player = self._player, None  # After a failure, the old weights must not play on unnoticed.
        if not player or (player.name, player.options.step, player.options.weights) != (
            source,
            wanted.step,
            wanted.weights,
        ):
            player = NetworkPlayer.load(source, source, wanted)
            player.model.warm_up(batches=False)
        self._player = player if player.options == wanted else NetworkPlayer(source, player.model, wanted)
        return self._player

    def think(
        self, board: chess.Board | None, allowed: Sequence[str], options: Options, say: Callable[[str], None]
    ) -> str | None:
        """What follows `bestmove`, or None if there is no legal move."""
        if board is None:
            raise OneplyError("There is no valid position to play from.")
        if not any(board.legal_moves):
            say(f"info depth 0 score {'mate 0' if board.is_check() else 'cp 0'}")
            return None
        player, board, started = self.prepare(options), board.copy(), time.monotonic()
        evaluation = _restricted(player.evaluate([board])[0], allowed)
        move = player.choose(evaluation)
        first = evaluation.moves.index(move)
        order = [
            first,
            *(index for index in evaluation.ranking() if index != first and np.isfinite(evaluation.preferences[index])),
        ]
        effort = f"nodes {len(evaluation.moves)} time {round(1000 * (time.monotonic() - started))}"
        chances = (
            np.full(len(evaluation.moves), 0.5)
            if evaluation.win_probabilities is None
            else evaluation.win_probabilities
        )
        if options.is_on("VerboseMoveStats"):
            for index in order:
                say(f"info string {evaluation.moves[index].uci()} wins {chances[index]:.1%}")
        for rank, index in enumerate(order[: max(int(options["MultiPV"]), 1)], 1):
            score = _score(board, evaluation.moves[index], chances[index], options.is_on("UCI_ShowWDL"))
            say(f"info depth 1 seldepth 1 multipv {rank} {score} {effort} pv {evaluation.moves[index].uci()}")
        board.push(move)
        if options.is_on("Ponder") and any(board.legal_moves):
            return f"{move.uci()} ponder {choose_move(player.evaluate([board])[0]).uci()}"
        return move.uci()


def _restricted(evaluation: Evaluation, allowed: Sequence[str]) -> Evaluation:
    keep = np.array([move.uci() in allowed for move in evaluation.moves])
    return (
        dataclasses.replace(evaluation, preferences=np.where(keep, evaluation.preferences, -np.inf))
        if keep.any()
        else evaluation
    )


def _score(board: chess.Board, move: chess.Move, chance: float, with_wdl: bool) -> str:
    board.push(move)
    score = "mate 1" if board.is_checkmate() else f"cp {to_scores(np.clip([chance], 1 - _SUREST, _SUREST))[0]}"
    board.pop()
    wins = round(1000 * chance)
    return f"score {score}" + (f" wdl {wins} 0 {1000 - wins}" if with_wdl else "")
