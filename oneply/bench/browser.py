"""`oneply serve` in a process of its own, and the system's Chromium to look at it."""

import contextlib
import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from oneply.core.errors import OneplyError

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

_NAMES = ("chromium", "chromium-browser", "google-chrome", "/Applications/Chromium.app/Contents/MacOS/Chromium")
_STAY_OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"]


def find_chromium() -> str:
    names = [chosen] if (chosen := os.environ.get("CHROMIUM")) else _NAMES
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        raise OneplyError("Chromium was not found. Install it, or set CHROMIUM to its path.")
    return found


@contextlib.contextmanager
def chromium() -> Iterator["Browser"]:
    if not importlib.util.find_spec("playwright"):
        raise OneplyError("Driving a browser needs Playwright. Install it with `pip install playwright`.")
    from playwright.sync_api import sync_playwright

    program = find_chromium()
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program, args=_STAY_OFFLINE) as browser:
        yield browser


@contextlib.contextmanager
def served(*players: str, port: int = 0) -> Iterator[str]:
    """The address of a server, by default on a free port."""
    command = [sys.executable, "-m", "oneply", "serve", f"--port={port}", *(f"--player={each}" for each in players)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (process.stdout and (url := process.stdout.readline().strip())):
                raise OneplyError("`oneply serve` did not start. Its message is above.")
            yield url
        finally:
            process.terminate()


def drag(page: "Page", origin: str, target: str) -> None:
    """Moves a piece with the mouse, once it may be moved."""
    page.locator(f"[data-square={origin}].movable").hover()
    page.mouse.down()
    page.locator(f"[data-square={target}]").hover()
    page.mouse.up()
