"""The players that the page may choose among. A name is only looked up, and so can never open a path."""

import contextlib
import queue
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import chess
import msgspec

from oneply.core.errors import OneplyError
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import Player
from oneply.play.spec import load_player, model_player

_ENGINES_A_PLAYER = 4
_SECONDS_BETWEEN_CHECKS = 0.05


class Roster:
    """Requests share a model, which keeps no state. Each has an engine to itself, up to a few at once."""

    def __init__(self, specs: Sequence[str]) -> None:
        self.players: dict[str, Player] = {}
        self._idle: dict[str, queue.LifoQueue[Player | None]] = {}  # None is an engine that has not been needed yet.
        self._started = contextlib.ExitStack()
        try:
            for spec in dict.fromkeys([*specs, "default"]):
                player = self.players[spec] = self._started.enter_context(load_player(spec))
                self._idle[spec] = queue.LifoQueue()
                for engine in (*[None] * (_ENGINES_A_PLAYER - 1), player):
                    self._idle[spec].put(engine)
            self.human = cast(NetworkPlayer, load_player("human"))
            for each in (*self.players.values(), self.human):
                if isinstance(each, NetworkPlayer):  # Compiling takes seconds, which the first move should not.
                    with_options(each, search=0).evaluate([chess.Board()])
        except BaseException:
            self.close()
            raise

    def named(self, name: str) -> Player:
        if name not in self.players:
            raise OneplyError(f"The server was started without {name[:200]}. Choose another, or restart it with that.")
        return self.players[name]

    @contextlib.contextmanager
    def borrowed(self, name: str, abandoned: Callable[[], bool]) -> Iterator[Player]:
        if isinstance(player := self.named(name), NetworkPlayer):
            yield player
            return
        engine = _wait_for(self._idle[name], abandoned)
        try:
            yield (engine := engine or self._started.enter_context(load_player(name)))
        finally:
            self._idle[name].put(engine)

    def close(self) -> None:
        self._started.close()


def _wait_for(idle: queue.LifoQueue[Player | None], abandoned: Callable[[], bool]) -> Player | None:
    while not abandoned():
        with contextlib.suppress(queue.Empty):
            return idle.get(timeout=_SECONDS_BETWEEN_CHECKS)
    raise OneplyError("The request was cancelled.")


def with_options(player: NetworkPlayer, **changes: object) -> NetworkPlayer:
    return model_player(player.name, player.model, msgspec.structs.replace(player.asked, **changes))
