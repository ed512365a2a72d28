"""PGN as it is found in the wild. Splitting into games is cheap; moves are parsed only when asked for."""

import dataclasses
import hashlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import chess
import chess.pgn

from oneply.board.fen import PLAIN_DASHES, Chess960Error, parse_fen
from oneply.board.pgn_splitter import games_of_text, parse_game, split_games, whole_games
from oneply.board.pgn_tokens import COMMENT, MAX_GAME_CHARACTERS, RESULT
from oneply.board.raw_game import BAD_RECORD, RESULTS, RawGame, Speed, UnusableGameError
from oneply.core.errors import OneplyError

__all__ = [
    "AFTER_NULL_MOVE",
    "GLYPHS",
    "MAX_GAME_CHARACTERS",
    "NOT_A_MOVE",
    "RESULTS",
    "TEST_SHARE",
    "RawGame",
    "Replay",
    "Speed",
    "UnusableGameError",
    "count_unplayed",
    "format_game",
    "games_of_text",
    "is_test_game",
    "main_line_words",
    "move_clocks",
    "parse_game",
    "plain_san",
    "played_board",
    "replay",
    "split_games",
    "whole_games",
]

T = TypeVar("T")

TEST_SHARE = 0.02
AFTER_NULL_MOVE = "after a null move"  # The reason under which `Replay.plies_left_out` is counted.

# A pawn has no letter, and phones add a variation selector to a figurine.
_PLAIN_SAN = PLAIN_DASHES | str.maketrans("♔♕♖♗♘♚♛♜♝♞", "KQRBNKQRBN", "♙♟\ufe0e\ufe0f")
# Annotation symbols, Chess Informant's among them, with their numbers as PGN writes them after a $.
GLYPHS = {"!": 1, "?": 2, "!!": 3, "??": 4, "!?": 5, "?!": 6, "□": 7, "=": 10, "∞": 13}
GLYPHS |= {"⩲": 14, "+=": 14, "+/=": 14, "⩱": 15, "=+": 15, "=/+": 15, "±": 16, "+/-": 16, "∓": 17, "-/+": 17}
GLYPHS |= {"+-": 18, "-+": 19, "⨀": 22, "⊙": 22, "○": 26, "⟳": 32, "↻": 32, "↑": 36, "→": 40}
GLYPHS |= {"=∞": 44, "=/∞": 44, "⯹": 44, "⇆": 132, "⇄": 132, "⊕": 138, "⨁": 138, "∆": 140, "Δ": 140, "∇": 141}
GLYPHS |= {"⌓": 142, "≥": 142, "≤": 143, "RR": 145, "N": 146, "TN": 146}
GLYPHS |= {"~": 13, "+--": 20, "--+": 21, "D": 201}  # Scid's. The last asks for a diagram.
_SYMBOLS = "".join(each for each in GLYPHS if len(each) == 1 and not each.isascii()) + "⇔⇗⊞⟫⟪≫≪✕⊥◨◧⊶⚯"
NOT_A_MOVE = re.compile(
    rf"""\$\d+ | [!?]+ | \.{{2,}} | … | e\.p\. | {RESULT}
    | (?<![a-h])\d{{1,5}}\s*[.…]+ | (?<!\S)[1-9]\d{{0,3}}(?!\S)  # A move number, whose dots may be left out.
    | (?:=/?)?∞ | (?<!\S)[-+=/±∓]{{1,3}}(?<!--)(?!\S) | (?:\+/?[-=]|[-=]/?\+)(?!\S)  # An assessment, such as +/-.
    | (?<!\S)(?:\+--|~|D)(?!\S)
    | [{_SYMBOLS}] | (?<![^\s2-7+!?])(?:RR|TN|N(?!\s+x?[a-h]))(?!\S)  # A novelty, unless it may be a knight.
    """,
    re.VERBOSE,
)
_UCI_MOVE = re.compile(r"[a-h][1-8][a-h][1-8][qrbn]?")
_ONLY_UCI_MOVES = re.compile(rf"(?:{_UCI_MOVE.pattern} ?)*")
_CLOCK = re.compile(r"\[%clk\s+(\d{1,4}):(\d\d?):(\d\d?)")
_FIRST_MOVE_NUMBER = re.compile(r"(?<!\S)1\.\ ?(?=[a-hN])")


@dataclasses.dataclass(frozen=True)
class Replay(Generic[T]):
    """A game that has been played through."""

    final: chess.Board  # Holds the whole game in its move stack.
    observed: list[T]  # One for the position before each move.
    plies_left_out: int = 0  # A null move, and those after it.


def replay(game: RawGame, observe: Callable[[chess.Board], T], *, until_null_move: bool = False) -> Replay[T]:
    """Plays through the main line, in SAN or UCI. Raises UnusableGameError unless all of it is standard chess.

    With `until_null_move` a pass ends the game, and the caller is to count `plies_left_out`.
    """
    if game.cut_off:
        raise UnusableGameError("cut off")
    if game.tags == BAD_RECORD:
        raise UnusableGameError("bad line")
    if not game.is_standard:
        raise UnusableGameError("variant")
    board = _start(game)
    observed: list[T] = []
    words = main_line_words(game)
    for word in words:
        try:
            move = board.parse_uci(word) if _UCI_MOVE.fullmatch(word) else board.parse_san(word)
        except ValueError:
            raise UnusableGameError("illegal move", f"{word[:20]!r} at move {board.fullmove_number}") from None
        if not move:
            if until_null_move:
                return Replay(board, observed, len(words) - len(observed))
            raise UnusableGameError("null move", f"at move {board.fullmove_number}")
        observed.append(observe(board))
        board.push(move)
    return Replay(board, observed)


def main_line_words(game: RawGame) -> list[str]:
    """What should be its moves, still unchecked."""
    if _ONLY_UCI_MOVES.fullmatch(game.movetext):  # As puzzles have them, with nothing to strip.
        return game.movetext.split()
    return NOT_A_MOVE.sub(" ", _main_line(game.movetext)).split()


def move_clocks(game: RawGame, plies: int) -> list[int | None]:
    """The seconds left after each move of a game that replays, where a comment says.

    chess.com's daily games put something else in those comments, so they have none.

    >>> move_clocks(RawGame({}, "1. e4 {[%clk 0:05:00]} e5 (1... c5 {[%clk 0:00:01]}) 2. d4 {[%clk 0:04:41]}"), 3)
    [300, None, 281]
    """
    found = [] if game.speed == "correspondence" else _CLOCK.findall(game.movetext)
    if len(found) == plies and "(" not in game.movetext:  # As in nearly all of Lichess's games.
        return list(map(_seconds, found))

    def marked(comment: re.Match[str]) -> str:
        clock = _CLOCK.search(comment[0])
        return f" \0{_seconds(clock.groups())}\0 " if clock else " "

    clocks: dict[int, int] = {}
    parts = _without_variations(COMMENT.sub(marked, game.movetext)).split("\0") if found else []
    played = 0
    for moves, seconds in zip(parts[::2], parts[1::2], strict=False):
        played += len(NOT_A_MOVE.sub(" ", plain_san(moves)).split())
        clocks[played - 1] = int(seconds)
    return list(map(clocks.get, range(plies)))


def _seconds(clock: Sequence[str]) -> int:
    hours, minutes, seconds = map(int, clock)
    return 3600 * hours + 60 * minutes + seconds


def count_unplayed(plies_left_out: int) -> Counter[str]:
    """For a tally of what was skipped, whose other entries are games."""
    return +Counter({f"plies {AFTER_NULL_MOVE}": plies_left_out})


def plain_san(text: str) -> str:
    """With letters for figurines, and hyphens for dashes.

    >>> plain_san("♘f3 ♟e5")
    'Nf3 e5'
    """
    return text.translate(_PLAIN_SAN)


def _main_line(movetext: str) -> str:
    # The added brace is left over, unless a comment that is still open takes it.
    text = COMMENT.sub(" ", f"{movetext}\n}}")
    if not text.endswith("}"):
        raise UnusableGameError("unclosed comment")
    line = plain_san(_without_variations(text[:-1]))
    _, *after_each_first = _FIRST_MOVE_NUMBER.split(line)
    if any(len(moves.split()) > 1 for moves in after_each_first[:-1]):  # Some write "1. e4 1. e5".
        raise UnusableGameError("two games without a result between them")
    return line


def _without_variations(text: str) -> str:
    kept, depth = [], 0
    for part in re.split(r"([()])", text):
        if part == "(":
            depth += 1
        elif part == ")" and depth:
            depth -= 1
        elif not depth:
            kept.append(part)
    if depth:
        raise UnusableGameError("unclosed variation")
    return " ".join(kept)


def _start(game: RawGame) -> chess.Board:
    try:
        return parse_fen(game.tags["fen"]) if "fen" in game.tags else chess.Board()
    except Chess960Error:
        raise UnusableGameError("variant") from None
    except OneplyError:
        raise UnusableGameError("illegal set-up") from None


def played_board(game: RawGame) -> chess.Board:
    """The final position, with the game in its move stack."""
    return replay(game, lambda _: None).final


def is_test_game(final: chess.Board, start_fen: str = "") -> bool:
    """Whether a game is held out. Only its moves and set-up count, so every copy of it falls the same way."""
    text = " ".join([*start_fen.replace("_", " ").split()[:4], *map(chess.Move.uci, final.move_stack)])
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) < TEST_SHARE * 2**64


def format_game(final: chess.Board, tags: dict[str, str]) -> str:
    """The game in `final`'s move stack as PGN, closed by an empty line."""
    game = chess.pgn.Game.from_board(final)
    game.headers.update({name: " ".join(value.split()) for name, value in tags.items()})
    return f"{game.accept(chess.pgn.StringExporter(columns=100))}\n\n"
