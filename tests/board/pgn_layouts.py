"""Random games, written in random layouts that PGN allows."""

import random
from typing import NamedTuple

import chess

from tests.support import random_game

_SPACES = [" "] * 6 + ["\n", "\n", "  ", "\t", "\r\n", "\n\n", "\n% 1-0 { (\n"]
_REMARKS = [
    "1-0",
    "*",
    "(",
    ")",
    ";",
    "1. d4 d5",
    '[Event "Open"]',
    '\n[Site "x"] there',
    "\n\n",
    "\n%",
    "[%clk 0:01:00]",
]
_VALUES = ["a", "", "1-0", "1. e4", 'the "Rock"', "{", "}", "(", ";", "a]", '"] [Site "', "c:\\", "Réti"]
_FIGURINES = str.maketrans("KQRBN", "♔♕♖♗♘")


class Game(NamedTuple):
    tags: dict[str, str]
    moves: list[chess.Move]
    result: str


def random_file(seed):
    """The games, and their text."""
    rng, games, text = random.Random(seed), [], ""
    for _ in range(rng.randint(1, 5)):
        names = rng.sample(["Event", "Site", "White", "Black", "Opening_2"], rng.choice([0, 0, 1, 3, 5]))
        tags = {name: rng.choice(_VALUES) for name in names}
        board = random_game(rng.randrange(10**9), rng.randint(0 if tags else 1, 30))
        result = rng.choice(["1-0", "0-1", "1/2-1/2", "*"])
        games.append(Game({name.lower(): value for name, value in tags.items()}, board.move_stack, result))
        text += "".join(_tag(rng, name, value) + _gap(rng) for name, value in tags.items())
        text += _gap(rng) + _moves(rng, board.move_stack) + result + _gap(rng) + rng.choice(["", "", "\ufeff"])
    return games, text


def _tag(rng, name, value):
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    return '[{}{}{}"{}"{}]'.format(
        *(pads := rng.choices(["", "", " ", "\n"], k=3))[:1], name, pads[1], escaped, pads[2]
    )


def _gap(rng):
    """What may stand between two tokens that need no space."""
    return rng.choice(["", "", rng.choice(_SPACES), _comment(rng)])


def _comment(rng):
    remarks = rng.choices([*_REMARKS, "{"], k=rng.randint(0, 3))
    return "{" + " ".join(remarks) + "}" if rng.random() < 0.7 else "; }" + " ".join(remarks).replace("\n", "") + "\n"


def _variation(rng, depth=0):
    parts = ["1. a3", "Nf6", "--", "0-1", "*", '[Round "1"]', _comment(rng)]
    if depth < 3 and rng.random() < 0.5:
        parts += [_variation(rng, depth + 1)] * 3
    return "(" + "".join(part + rng.choice(_SPACES) for part in rng.choices(parts, k=rng.randint(0, 4))) + ")"


def _moves(rng, moves):
    board, text = chess.Board(), ""
    write = rng.choice([board.san, board.san, board.uci, board.lan, lambda move: board.san(move).translate(_FIGURINES)])
    dots = rng.choice([".", ". ", ".\n", " . ", " ", None])
    for move in moves:
        if dots and (board.turn or rng.random() < 0.2):
            text += f"{board.fullmove_number}{dots if board.turn else '... '}"
        text += write(move) + rng.choice(["", "", "", "!", "?!", " $14", " +/-"])
        text += rng.choice([*rng.choices(_SPACES, k=4), _comment(rng), _gap(rng) + _variation(rng) + _gap(rng)])
        board.push(move)
    return text
