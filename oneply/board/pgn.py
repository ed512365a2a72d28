"""PGN as it is found in the wild. Splitting into games is cheap; moves are parsed only when asked for."""

import bisect
import dataclasses
import hashlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, Literal, TypeVar, get_args

import chess
import chess.pgn

from oneply.board.fen import PLAIN_DASHES, parse_fen
from oneply.core.errors import OneplyError

T = TypeVar("T")
Speed = Literal["ultrabullet", "bullet", "blitz", "rapid", "classical", "correspondence"]

RESULTS = ("1-0", "0-1", "1/2-1/2", "*")
TEST_SHARE = 0.02
MAX_GAME_CHARACTERS = 10_000_000

_TAG = re.compile(r'\[\s*(\w+)\s*"(.*?)(?<!\\)"\s*\]|\[\s*(\w+)\s*"(.*)"\s*\]')
_TAG_START = re.compile(r'\[\s*\w+\s*"')
_ESCAPE = re.compile(r'\\(["\\])')
_FIRST_MOVE = re.compile(r"(1\s*\.+\s*[a-hN][a-h1-8]|([a-h]2|[bg]1)?N?[a-h][34]\b)")
_COMMENT = re.compile(r"\{[^}]*\}?|;[^\n]*")
_NOT_A_MOVE = re.compile(
    r"\$\d+|(?<![a-h])\d+\s*[.…]+|\.{2,}|…|[!?]+|1-0|0-1|1/2-1/2|½-½|\*|e\.p\.|(?<!\S)[-+=/±∓∞]{1,3}(?<!--)(?!\S)"
)
_CLOCK = re.compile(r"\[%clk\s+(\d{1,4}):(\d\d?):(\d\d?)")
_VARIATION = re.compile(r"\([^()]*\)")
_GAME_END = re.compile(rb"(?:^|\s)(?:%s)[ \r]*\n\r?\n" % b"|".join(re.escape(each.encode()) for each in RESULTS))
_SPEEDS: tuple[Speed, ...] = get_args(Speed)
_SPEED_LIMITS = (30, 180, 480, 1500, 21_600)
_STANDARD_VARIANTS = {"", "standard", "chess", "normal", "from position"}


class UnusableGameError(Exception):
    """The message is the reason under which the game is counted."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.detail = f"{reason} {detail}".strip()


@dataclasses.dataclass(frozen=True)
class RawGame:
    tags: dict[str, str]  # Names in lower case.
    movetext: str
    cut_off: bool = False

    def rating(self, side: str) -> int | None:
        text = self.tags.get(f"{side}elo", "")
        return int(text) if text.isdecimal() else None

    @property
    def result(self) -> str:
        """The Result tag, or else the token that ends the moves."""
        for text in (self.tags.get("result", ""), self.movetext.rstrip()):
            for result in RESULTS[:3]:
                if text.replace("½", "1/2").replace(" - ", "-").endswith(result):
                    return result
        return "*"

    @property
    def pace(self) -> int | None:
        """The seconds that the time control gives for 40 moves."""
        match = re.fullmatch(r"(\d{1,9})(?:\+(\d{1,9}))?", self.tags.get("timecontrol", ""))
        return int(match[1]) + 40 * int(match[2] or 0) if match else None

    @property
    def speed(self) -> Speed | None:
        """Lichess's name for the time control."""
        if self.tags.get("timecontrol") == "-":
            return "correspondence"
        return None if (pace := self.pace) is None else _SPEEDS[bisect.bisect(_SPEED_LIMITS, pace)]

    def clocks(self) -> list[int]:
        """The seconds in each clock comment."""
        return [3600 * int(h) + 60 * int(m) + int(s) for h, m, s in _CLOCK.findall(self.movetext)]

    @property
    def has_bot(self) -> bool:
        return any(
            self.tags.get(f"{side}title", "").upper() == "BOT" or self.tags.get(side, "").startswith("lichess AI level")
            for side in ("white", "black")
        )

    @property
    def is_standard(self) -> bool:
        return self.tags.get("variant", "").lower() in _STANDARD_VARIANTS


def split_games(lines: Iterable[str]) -> Iterator[RawGame]:
    """Every game in `lines`. If the file ends in the middle of one, that comes last, marked as cut off."""
    tags: dict[str, str] = {}
    movetext: list[str] = []
    size, in_comment, ended, cut_off, raw_line = 0, False, False, False, ""
    try:
        for raw_line in lines:
            line = raw_line.strip().lstrip("\ufeff")  # Files joined end to end keep their byte-order marks.
            if not line or (line[0] in "%;" and not in_comment):
                continue
            is_tags = line[0] == "[" and _TAG_START.match(line)
            found = {(m[1] or m[3]).lower(): m[2] or m[4] or "" for m in _TAG.finditer(line)} if is_tags else {}
            if not tags and not movetext and not is_tags and not _FIRST_MOVE.match(line):
                continue  # A title or a comment between games.
            if (is_tags and (movetext or not tags.keys().isdisjoint(found))) or (ended and _FIRST_MOVE.match(line)):
                yield RawGame(tags, "\n".join(movetext))
                tags, movetext, size, in_comment, ended = {}, [], 0, False, False
            if is_tags:
                for name, value in found.items():
                    tags[name] = (_ESCAPE.sub(r"\1", value) if "\\" in value else value).strip()
            elif not ended:
                movetext.append(line)
                opened, closed = line.rfind("{"), line.rfind("}")
                in_comment = opened > closed or (in_comment and closed < 0)
                ended = not in_comment and line.endswith(RESULTS)
            if (size := size + len(line)) > MAX_GAME_CHARACTERS:
                raise OneplyError(f"A game has over {MAX_GAME_CHARACTERS:,} characters. Is this file PGN?")
    except EOFError:
        cut_off = True
    if tags or movetext:
        # A plain file gives no sign of being cut, except by stopping mid-line before the result that it announced.
        mid_line = not raw_line.endswith("\n") and ("result" in tags or not movetext)
        yield RawGame(tags, "\n".join(movetext), cut_off=not ended and (cut_off or mid_line))
    if cut_off and (ended or not (tags or movetext)):
        yield RawGame({}, "", cut_off=True)


def whole_games(content: bytes) -> tuple[list[bytes], bytes]:
    """For a file that is appended to: the games that an empty line closes, and what a kill left of another."""
    ends = [0, *(match.end() for match in _GAME_END.finditer(content))]
    return [content[start:end] for start, end in itertools.pairwise(ends)], content[ends[-1] :]


def parse_game(text: bytes) -> RawGame:
    return next(split_games(text.decode(errors="replace").splitlines(keepends=True)), RawGame({}, ""))


@dataclasses.dataclass(frozen=True)
class Replay(Generic[T]):
    final: chess.Board  # Holds the whole game in its move stack.
    observed: list[T]  # One for the position before each move.


def replay(game: RawGame, observe: Callable[[chess.Board], T]) -> Replay[T]:
    """Plays through the main line, in SAN or UCI. Raises UnusableGameError unless all of it is standard chess."""
    if game.cut_off:
        raise UnusableGameError("cut off")
    if not game.is_standard:
        raise UnusableGameError("variant")
    board = _start(game)
    text, removed = _COMMENT.sub(" ", game.movetext), 1
    while removed:
        text, removed = _VARIATION.subn(" ", text)
    observed = []
    for token in _NOT_A_MOVE.sub(" ", text).split():
        try:
            move = board.parse_san(token)
        except ValueError:
            move = chess.Move.null()
        if not move:
            raise UnusableGameError("illegal move", f"{token[:20]!r} at move {board.fullmove_number}")
        observed.append(observe(board))
        board.push(move)
    return Replay(board, observed)


def _start(game: RawGame) -> chess.Board:
    if "fen" not in game.tags:
        return chess.Board()
    try:
        board = parse_fen(game.tags["fen"])
    except OneplyError:
        raise UnusableGameError("illegal set-up") from None
    if chess.Board(game.tags["fen"].translate(PLAIN_DASHES), chess960=True).has_chess960_castling_rights():
        raise UnusableGameError("variant")
    return board


def played_board(game: RawGame) -> chess.Board:
    """The final position, with the game in its move stack."""
    return replay(game, lambda _: None).final


def is_test_game(final: chess.Board, start_fen: str = "") -> bool:
    """Whether a game is held out. Only its moves and set-up count, so every copy of it falls the same way."""
    text = " ".join([*start_fen.split()[:4], *map(chess.Move.uci, final.move_stack)])
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) < TEST_SHARE * 2**64


def format_game(final: chess.Board, tags: dict[str, str]) -> str:
    game = chess.pgn.Game.from_board(final)
    game.headers.update({name: " ".join(value.split()) for name, value in tags.items()})
    return f"{game.accept(chess.pgn.StringExporter(columns=100))}\n\n"
