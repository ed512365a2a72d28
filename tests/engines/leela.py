"""Stands in for Leela Chess Zero 0.32, with the habits that its source shows. It scores 1 centipawn a node."""

import sys

import chess

OPTIONS = {
    "MoveOverheadMs": "spin default 200 min 0 max 100000000",
    "SmartPruningFactor": "string default 1.330000",
    "WeightsFile": "string default <autodiscover>",
}


def search(board, limits, settings):
    if settings["weightsfile"] != "<autodiscover>":
        return f"error Cannot read weights from {settings['weightsfile']}"
    nodes = limits.get("nodes") or limits["movetime"] - int(settings["moveoverheadms"])
    if board.legal_moves.count() == 1 and float(settings["smartpruningfactor"]):
        nodes = 1
    move = next(iter(board.legal_moves))
    return f"info depth 1 score cp {max(nodes, 1)} pv {move}\nbestmove {move}"


def main():
    settings = {name.lower(): declared.split()[2] for name, declared in OPTIONS.items()}
    for line in sys.stdin:
        command, *words = line.split()
        if command == "uci":
            print("id name Lc0", *(f"option name {n} type {t}" for n, t in OPTIONS.items()), "uciok", sep="\n")
        elif command == "isready":
            print("readyok")
        elif command == "setoption" and words[1].lower() not in settings:
            print(f"error Unknown option: {words[1]}")
        elif command == "setoption":
            settings[words[1].lower()] = words[3]
        elif command == "position":
            board = chess.Board(" ".join(words[1:7]))
            for move in words[8:]:
                board.push_uci(move)
        elif command == "go":
            print(search(board, dict(zip(words[::2], map(int, words[1::2]), strict=True)), settings))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
