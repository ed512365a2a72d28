"""Small inputs and servers that many tests need."""

import datetime
import http.server
import random
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

import chess
import numpy as np
from hypothesis import strategies

from oneply.board.pgn import format_game
from oneply.board.tokens import ACTIONS, decode_fen
from oneply.datasets.dataset import open_data
from oneply.engines.stockfish import find_stockfish

ONEPLY = [sys.executable, "-m", "oneply"]
MOST_MOVES = "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1"
MATE_IN_ONE = "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"
MICRO = {"layers": 2, "width": 16, "heads": 2, "widening": 1, "squares": 32}


def random_game(seed, plies):
    rng, board = random.Random(seed), chess.Board()
    for _ in range(plies):
        board.push(rng.choice(list(board.legal_moves)))
        if board.is_game_over():
            board.pop()
            break
    return board


boards = strategies.builds(random_game, strategies.integers(0, 10**6), strategies.integers(0, 200))


def write_random_games(path, count, plies):
    path.write_text("".join(format_game(random_game(seed, plies), {"Result": "1-0"}) for seed in range(count)))
    return path


def write_rated_games(path, count, choose, white="ann", plies=24, first=0):
    """`white` meets one opponent after another, a day apart. `choose` picks White's moves from a sorted list."""
    games = []
    for number in range(first, first + count):
        rng, board = random.Random(number), chess.Board()
        while board.ply() < plies and (moves := sorted(board.legal_moves, key=str)):
            board.push(choose(moves) if board.turn else rng.choice(moves))
        day = datetime.date(2020, 1, 1) + datetime.timedelta(number)
        tags = {"White": white, "Black": f"guest {number}", "Date": f"{day:%Y.%m.%d}", "Result": "1-0"}
        games.append(format_game(board, tags | {"WhiteElo": "1510", "BlackElo": "1590", "TimeControl": "300+3"}))
    path.write_text("".join(reversed(games)))
    return path


def random_model(seed=0, **changes):
    """With weights large enough that every part of the network shows in its output."""
    from oneply.model.config import ModelConfig
    from oneply.model.model import Model
    from oneply.model.network import weight_shapes

    config = ModelConfig(**{"attention": "shared", "policy": True, "mate_share": 1 / 8} | MICRO | changes)
    rng = np.random.default_rng(seed)
    return Model(
        config, {name: rng.normal(0, 0.4, shape).astype(np.float32) for name, shape in weight_shapes(config).items()}
    )


def labels_of(data, split=None):
    """{FEN: {move: score}}"""
    labels = {}
    for block in open_data(data).blocks(split):
        for index, tokens in enumerate(block.boards):
            moves = block.moves_of(index)
            labels[decode_fen(tokens)] = {
                ACTIONS[a]: int(s) for a, s in zip(block.actions[moves], block.scores[moves], strict=True)
            }
    return labels


def faulty_stockfish(folder, *faults):
    """A program that is the real Stockfish apart from `faults`: see faulty_engine.py."""
    path = folder / "faulty stockfish"
    command = [sys.executable, Path(__file__).with_name("faulty_engine.py"), find_stockfish(), folder, *faults]
    path.write_text(f"#!/bin/sh\nexec {shlex.join(map(str, command))}\n")
    path.chmod(0o755)
    return str(path)


def start(*arguments, **options):
    return subprocess.Popen([*ONEPLY, *map(str, arguments)], text=True, **options)


def wait_until(condition, process=None, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        assert process is None or process.poll() is None, "the process ended first"
        time.sleep(0.02)


class FileServer:
    """Serves a folder on loopback. Each number in `drops` cuts one response short after that many bytes."""

    def __init__(self, folder):
        self.folder, self.drops, self.ranges, self.requests, self.sent = folder, [], True, [], 0
        self.headers = {}
        folder.mkdir(exist_ok=True)
        owner = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                if self.headers.get("User-Agent", "python-requests").startswith("python-requests"):
                    self.send_error(404)  # As Lichess treats what it takes for a crawler.
                else:
                    owner.respond(self)

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def put(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)
        return f"{self.url}/{name}"

    def respond(self, request):
        path = self.folder / request.path.lstrip("/")
        if not path.is_file():
            request.send_error(404)
            return
        first = int(request.headers.get("Range", "bytes=0-")[6:-1]) if self.ranges else 0
        self.requests.append((request.path, first))
        content = path.read_bytes()[first:]
        request.send_response(206 if first else 200)
        request.send_header("Content-Length", str(len(content)))
        for name, value in self.headers.items():
            request.send_header(name, value)
        request.end_headers()
        content = content[: self.drops.pop(0)] if self.drops else content
        for offset in range(0, len(content), 65536):
            try:
                self.sent += request.wfile.write(content[offset : offset + 65536])
            except OSError:
                return

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
