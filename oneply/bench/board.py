"""The time from dropping a piece on the board in the browser until the new position's analysis is drawn."""

import random

import chess
import numpy as np

from oneply.bench.browser import chromium, drag, served

PLIES = 60

# The timer starts at the mouse event's own time stamp, and stops after the frame in which a column is first drawn.
_WATCH = """() => {
  const table = document.getElementById("moves");
  const drawn = (start, cell) => new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (table.ariaBusy === "true" || !table.querySelector(cell)) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
    });
    observer.observe(table, { subtree: true, childList: true, attributes: true });
  });
  addEventListener("pointerup", ({ timeStamp }) => {
    window.timings = Promise.all(["td.first > *", ".share", ".arrived"].map((cell) => drawn(timeStamp, cell)));
  });
}"""
_PARTS = ("values", "people", "tactics")


def run(player: str) -> dict[str, object]:
    with chromium() as browser, served(player) as url:
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(url)
        page.locator(".arrived").wait_for()
        page.evaluate(_WATCH)
        timings = []
        for move in _game():
            drag(page, move.uci()[:2], move.uci()[2:])
            timings.append(page.evaluate("window.timings"))
    median, slow = np.percentile(timings, [50, 95], axis=0).tolist()
    return {
        "moves": len(timings),
        "median_milliseconds": dict(zip(_PARTS, median, strict=True)),
        "95th_percentile": dict(zip(_PARTS, slow, strict=True)),
    }


def _game() -> list[chess.Move]:
    """Random moves, without a promotion's dialogue or a check, which would leave few moves to analyse."""
    rng, board = random.Random(0), chess.Board()
    while board.ply() < PLIES:
        board.push(rng.choice([move for move in board.legal_moves if not (move.promotion or board.gives_check(move))]))
    return board.move_stack
