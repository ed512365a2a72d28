"""Test suites in EPD: a position a line, with its best moves, moves to avoid, or points for moves."""

import contextlib
import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import chess

from oneply.board.fen import PLAIN_DASHES, parse_position
from oneply.board.pgn import plain_san
from oneply.core.errors import OneplyError
from oneply.datasets.puzzle_file import BadRow

_PLAIN = PLAIN_DASHES | str.maketrans("\u201c\u201d\u201e", '"""')
_POSITION = re.compile(r"(?:[^\s;]+\s+){3}[^\s;]+(?:\s+\d+\b){0,2}")
# Some suites leave out the semicolon before `dm` or `id`.
_OPERATION = re.compile(r"""(\w+)((?:"[^"]*"|(?!\s(?:dm\s+\d|id\s+"))[^;])*)""")
_MATE = re.compile(r"[#M]?(\d{1,3})")
_WORDS = re.compile(r'[^\s,"]+')
_AWARD = re.compile(r"(\S+)=(\d+)")
_MOST_DIGITS = 9
_MOVE_NUMBER = re.compile(r"^\d+\.+|^\.+")


@dataclasses.dataclass(frozen=True)
class Problem:
    id: str
    board: chess.Board
    best: list[chess.Move]  # Empty where any move will do that is not to be avoided.
    avoid: list[chess.Move]
    points: dict[chess.Move, int]  # Empty where the suite gives none.
    mate: int | None = None  # In so many moves, where the suite says nothing else of the solution.


def read_suite(lines: Iterable[str]) -> Iterator[Problem | BadRow]:
    number = 0
    try:
        for number, line in enumerate(lines, 1):
            if (text := _unquoted(line.translate(_PLAIN).strip())).strip(",;") and not text.startswith(("#", "%")):
                yield _problem(number, text)
    except EOFError:
        yield BadRow(number + 1, f"line {number + 1}", "the file is cut off")


def _unquoted(line: str) -> str:
    """A spreadsheet puts a whole line in quotes, and doubles those inside it."""
    return line[1:-1].replace('""', '"') if line.startswith('"') and line.endswith('"') else line


def _problem(number: int, line: str) -> Problem | BadRow:
    position, operands = _POSITION.match(line), defaultdict(list)
    for code, operand in _OPERATION.findall(line[position.end() :] if position else ""):
        operands[code.lower()].append(operand.strip())
    operations = {code: " ".join(each) for code, each in operands.items()}
    name = operations.get("id", "").strip('"') or f"line {number}"
    if (quotes := line.count('"')) % 2 and quotes > 1:  # It may have swallowed the next operations.
        return BadRow(number, name, "a quotation mark is missing")
    try:
        board = parse_position(line)
        named, mate = _split_mate(_WORDS.findall(operations.get("bm", "")), operations.get("dm", ""))
        best, avoid = _moves(board, named), _moves(board, _WORDS.findall(operations.get("am", "")))
        points = _points(board, {code: _WORDS.findall(operand) for code, operand in operations.items()})
    except (OneplyError, ValueError) as error:
        return BadRow(number, name, str(error)[:200])
    if not best and not avoid:
        most = max(points.values(), default=0)
        best = [move for move, award in points.items() if award == most]
    if not best and not avoid and not mate:
        return BadRow(number, name, "it has no bm, am, dm or points")
    return Problem(name, board, best, avoid, points, None if best else mate)


def _split_mate(words: list[str], direct_mate: str) -> tuple[list[str], int | None]:
    """The words of `bm` that are moves, and the length of the mate from `dm 3` or `bm #3`."""
    lengths = [int(match[1]) for word in (direct_mate, *words) if (match := _MATE.fullmatch(word))]
    return [word for word in words if not _MATE.fullmatch(word)], next(filter(None, lengths), None)


def _points(board: chess.Board, operations: dict[str, list[str]]) -> dict[chess.Move, int]:
    """STS gives them twice: in c8, for the moves in c9 or c7, and as `c0 "f5=10, Bf2=3"`. Other comments are text."""
    moves, awards = operations.get("c9") or operations.get("c7", []), operations.get("c8", [])
    if not (moves and awards and all(map(str.isdecimal, awards))):
        pairs = [match.groups() for word in operations.get("c0", []) if (match := _AWARD.fullmatch(word))]
        if not pairs or 2 * len(pairs) < len(operations["c0"]) or not any(_move(board, move) for move, _ in pairs):
            return {}
        if len(pairs) < len(operations["c0"]):
            raise ValueError("c0 has points for only some of its moves")
        moves, awards = map(list, zip(*pairs, strict=True))
    if len(moves) != len(awards) or max(map(len, awards)) > _MOST_DIGITS:
        raise ValueError(f"its points are not one number of up to {_MOST_DIGITS} digits for each move")
    return dict(zip(_moves(board, moves), map(int, awards), strict=True))


def _moves(board: chess.Board, words: Sequence[str]) -> list[chess.Move]:
    moves = []
    for word in filter(None, (_MOVE_NUMBER.sub("", word).rstrip("!?+#") for word in words if word != "e.p.")):
        if not (move := _move(board, word)):
            raise ValueError(f"{word[:20]!r} is not one legal move")
        moves.append(move)
    return moves


def _move(board: chess.Board, word: str) -> chess.Move | None:
    """In SAN or UCI."""
    with contextlib.suppress(ValueError):
        return board.parse_san(plain_san(word))
    with contextlib.suppress(ValueError):
        return board.parse_uci(word.lower())
    return None
