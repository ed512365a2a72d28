"""The players that the page may choose among. It names them by their place, and so can never name a path."""

import contextlib
import queue
from collections.abc import Iterator, Sequence
from typing import cast

import chess
import msgspec

from oneply.core.errors import OneplyError
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import Player
from oneply.play.spec import load_player, model_player


class Roster:
    """Requests share a model, which keeps no state. Each has an engine to itself, so none waits for another."""

    def __init__(self, specs: Sequence[str]) -> None:
        self.players: list[Player] = []
        self._idle: list[queue.SimpleQueue[Player]] = []
        self._started = contextlib.ExitStack()
        try:
            for spec in dict.fromkeys([*specs, "default"]):
                self.players.append(player := self._started.enter_context(load_player(spec)))
                self._idle.append(queue.SimpleQueue())
                self._idle[-1].put(player)
            self.human = cast(NetworkPlayer, load_player("human"))
            for each in (*self.players, self.human):
                if isinstance(each, NetworkPlayer):  # Compiling takes seconds, which the first move should not.
                    with_options(each, search=0).evaluate([chess.Board()])
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def borrowed(self, place: int) -> Iterator[Player]:
        if not 0 <= place < len(self.players):
            raise OneplyError("The server has no such player. Reload the page.")
        if isinstance(player := self.players[place], NetworkPlayer):
            yield player
            return
        try:
            player = self._idle[place].get_nowait()
        except queue.Empty:
            player = self._started.enter_context(load_player(player.name))
        try:
            yield player
        finally:
            self._idle[place].put(player)

    def close(self) -> None:
        self._started.close()


def with_options(player: NetworkPlayer, **changes: object) -> NetworkPlayer:
    return model_player(player.name, player.model, msgspec.structs.replace(player.options, **changes))
