"""Relays UCI to the real Stockfish, with faults: `faulty_engine.py STOCKFISH FOLDER FAULT...`

crash-once=N, hang-once=N   at the Nth search, the first time only
crash-on=TEXT               whenever the position holds TEXT
illegal=1                   answers every search with an illegal move
name=TEXT                   goes by another name
"""

import os
import subprocess
import sys
import threading
from pathlib import Path

stockfish, folder, *arguments = sys.argv[1:]
faults = dict(argument.split("=", 1) for argument in arguments)
engine = subprocess.Popen([stockfish], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


def relay():
    for line in engine.stdout:
        if line.startswith("id name") and "name" in faults:
            line = f"id name {faults['name']}\n"
        if line.startswith("bestmove") and "illegal" in faults:
            line = "bestmove a1a1\n"
        print(line, end="", flush=True)


def strikes_now(fault):
    marker = Path(folder) / fault
    if faults.get(fault) != str(searches) or marker.exists():
        return False
    marker.touch()
    return True


threading.Thread(target=relay, daemon=True).start()
searches = 0
for command in sys.stdin:
    searches += command.startswith("go")
    if strikes_now("crash-once") or (command.startswith("position") and faults.get("crash-on", "\0") in command):
        break
    if not strikes_now("hang-once"):
        engine.stdin.write(command)
os._exit(1)
