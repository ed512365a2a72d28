"""`serve`."""

import contextlib
import sys

from oneply.cli.output import Json, print_json
from oneply.core import defaults
from oneply.core.progress import console


def serve(*, player: list[str] | None = None, port: int = defaults.SERVE_PORT, json: Json = False) -> None:
    """Play, analyse and review games on a board in your browser.

    Args:
        player: NAME[:key=value,...]. Repeat it for each player that the page may choose, besides default and human.
        port: The port on 127.0.0.1. With 0, any free one.
    """
    from oneply.board_app.server import BoardServer

    with contextlib.suppress(KeyboardInterrupt), BoardServer(player or [], port) as server:
        if json:
            print_json({"url": server.url})
        else:
            print(server.url)
        sys.stdout.flush()
        console.print("Open that address in a browser. Ctrl-C stops the server.")
        server.run()
