import signal
import subprocess
import sys

import pytest

START = """
import gc, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.argv[1:] = ["elo", "games.pgn"]

def press(*_, **__):
    signal.raise_signal(signal.SIGINT)
"""
WHILE_IMPORTING = """
sys.addaudithook(lambda event, details: event == "import" and details[0] == "cyclopts" and press())
"""
WHILE_COLLECTING_GARBAGE = """
def work(arguments):
    gc.callbacks.append(lambda *_: (gc.callbacks.clear(), press()))
    gc.collect()
    time.sleep(20)

import oneply.cli.app
oneply.cli.app.execute = work
"""
WHILE_A_THREAD_WORKS = """
def work(arguments):
    threading.Thread(target=lambda: (time.sleep(20), print("waited"))).start()
    press()

import threading, oneply.cli.app
oneply.cli.app.execute = work
"""


@pytest.mark.parametrize(
    "moment", [WHILE_IMPORTING, WHILE_COLLECTING_GARBAGE, WHILE_A_THREAD_WORKS], ids=["import", "garbage", "thread"]
)
def test_ctrl_c_ends_the_program_with_one_line(moment):
    script = START + moment + "from oneply.cli.main import main; main()"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, len(ended.stderr.splitlines())) == (128 + signal.SIGINT, "", 1), ended
