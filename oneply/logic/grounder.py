"""The process that runs rules. Nothing can interrupt clingo while it grounds, so only a process's limits stop it.

It reads one JSON request, and writes one line of JSON for each position.
"""

import contextlib
import json
import resource
import signal
import sys
from collections.abc import Mapping
from typing import Any

import chess
import clingo

from oneply.logic.facts import position_facts

SECONDS_A_POSITION = 10
MEMORY_BYTES = 2 << 30
MOST_FITS = 50_000
UNDECIDED = 3  # The exit status when rules have no single answer.


def ground(request: Mapping[str, Any], fen: str, only: str | None) -> list[str] | None:
    """The shown atoms that hold in one position, or None if the rules have no single answer."""
    control = clingo.Control(["--warn=none"])
    facts = position_facts(chess.Board(fen), request["facts"], chess.Move.from_uci(only) if only else None)
    control.add("\n".join([request["program"], *facts]))
    control.ground()
    atoms = [atom for name, arity in request["shown"] for atom in control.symbolic_atoms.by_signature(name, arity)]
    if len(atoms) > MOST_FITS:
        raise MemoryError
    return [str(atom.symbol) for atom in atoms] if all(atom.is_fact for atom in atoms) else None


def main() -> None:
    request = json.load(sys.stdin)
    with contextlib.suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for fen, only in request["positions"]:
        signal.alarm(request["seconds"])
        if (atoms := ground(request, fen, only)) is None:
            sys.exit(UNDECIDED)
        signal.alarm(0)
        print(json.dumps(atoms), flush=True)


if __name__ == "__main__":
    main()
