"""The addresses that the page uses. They are internal, and may change with it."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, get_type_hints

import chess
import chess.svg
import msgspec
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from oneply.board.context import RATINGS
from oneply.board_app import game_import, games, opponents, positions
from oneply.board_app.attention import attention, has_attention
from oneply.board_app.guard import OWN_HOSTS, SameOrigin
from oneply.board_app.positions import Visit
from oneply.board_app.roster import Roster
from oneply.core.errors import OneplyError
from oneply.eval.coach import is_personal
from oneply.play.player import Player

MOST_REQUEST_BYTES = 3_000_000  # A file of 2 MB, in base 64.

Answer = Callable[[Any, Visit], object]  # Its first annotation is the form of its question.

_ANSWERS: tuple[Answer, ...] = (
    *(positions.position, positions.typed_move, positions.values, positions.people, positions.tactics, attention),
    *(opponents.reply, opponents.offer_draw, opponents.premoves),
    *(
        game_import.read,
        game_import.read_file,
        game_import.lichess,
        games.write,
        games.review,
        games.practice,
        games.attempt,
    ),
)


def board_app(roster: Roster, workers: Executor) -> Starlette:
    setup = {
        "players": [_describe(name, player) for name, player in roster.players.items()],
        "opponents": opponents.opponents(roster),
        "ratings": [RATINGS[0], RATINGS[-1]],
        "shownRatings": positions.SHOWN_RATINGS,
        "searches": positions.SEARCHES,
        "mostBytes": game_import.MOST_CHARACTERS,
    }
    routes = [
        Route("/api/setup", _constant(msgspec.json.encode(setup), "application/json"), methods=["POST"]),
        *(_answering(answer, roster, workers) for answer in _ANSWERS),
        *(_piece(chess.Piece(kind, colour)) for kind in chess.PIECE_TYPES for colour in chess.COLORS),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
    ]
    guards = [Middleware(TrustedHostMiddleware, allowed_hosts=OWN_HOSTS), Middleware(SameOrigin)]
    return Starlette(routes=routes, middleware=guards, max_body_size=MOST_REQUEST_BYTES)


def _describe(name: str, player: Player) -> dict[str, object]:
    return {
        "name": name,
        "canSearch": positions.can_search(player),
        "hasAttention": has_attention(player),
        "isPersonal": is_personal(player),
    }


def _constant(content: bytes, media_type: str) -> Callable[[Request], Any]:
    async def respond(_: Request) -> Response:
        return Response(content, media_type=media_type)

    return respond


def _piece(piece: chess.Piece) -> Route:
    name = f"{chess.COLOR_NAMES[piece.color]}-{chess.piece_name(piece.piece_type)}"
    return Route(f"/pieces/{name}.svg", _constant(chess.svg.piece(piece).encode(), "image/svg+xml"))


def _answering(answer: Answer, roster: Roster, workers: Executor) -> Route:
    """The work runs in a thread, so that a slow answer holds up no other, and is told when nobody waits for it."""
    form = next(iter(get_type_hints(answer).values()))

    def work(body: bytes, visit: Visit) -> Response:
        try:
            result = answer(msgspec.json.decode(body, type=form), visit)
        except (OneplyError, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            return JSONResponse({"error": str(error)}, 400)
        return Response(msgspec.json.encode(result), media_type="application/json")

    async def respond(request: Request) -> Response:
        try:
            body = await request.body()
        except ClientDisconnect:
            return Response(status_code=400)
        abandoned, hang_up = threading.Event(), asyncio.ensure_future(request.receive())
        hang_up.add_done_callback(lambda _: abandoned.set())
        try:
            return await asyncio.wrap_future(workers.submit(work, body, Visit(roster, abandoned.is_set)))
        except asyncio.CancelledError:  # By Ctrl-C, for which uvicorn would print a traceback.
            return JSONResponse({"error": "The server was stopped."}, 503)
        finally:
            hang_up.cancel()

    return Route(f"/api/{answer.__name__}", respond, methods=["POST"])
