"""From PGN's tokens to games. This is cheap, as no move is parsed."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator

from oneply.board.pgn_tokens import MAX_GAME_CHARACTERS, Kind, Lines, tokenise, too_long
from oneply.board.raw_game import RESULTS, RawGame

_MOVE = r"(?:[KQRBN♔-♟]?[\ufe0e\ufe0f]?[a-h]?[1-8]?[-x]?[a-h][1-8]|[O0]-[O0]|--|Z0)"
_OPENING_MOVE = r"(?:[a-h]2|[N♘♞]?[bg]1|[N♘♞♙♟][\ufe0e\ufe0f]?)?-?[a-h][34]\b"
_STARTS_MOVES = re.compile(
    rf"\s*(?:(?P<number>\d{{1,4}})\s*[.…][.…\s]*(?:\{{[^}}]*\}}\s*)*{_MOVE}|(?:1\s+)?{_OPENING_MOVE})"
)
_STARTS_AGAIN = re.compile(rf"\s*1\s*\.\s*{_OPENING_MOVE}")
_HAS_MOVES = re.compile(rf"\d\.+\ ?{_MOVE}|{_MOVE}\ {_MOVE}")
_RESULT_AND_GAP = rb"(?:%s)[ \r]*\n\r?\n" % b"|".join(re.escape(each.encode()) for each in RESULTS)
_GAME_END = re.compile(rb"(?:^|\s)" + _RESULT_AND_GAP)
_NEXT_GAME = re.compile(rb'\s%s(?=\[\w+ ")' % _RESULT_AND_GAP)
_BRACES, _PARENTHESES = re.compile(rb"[{}]"), re.compile(rb"[()]")
_CONTEXT = 1 << 16
_ONCE_A_GAME = {"event", "site", "date", "round", "white", "black", "result", "fen"}


class _Draft:
    """The game that is being read."""

    def __init__(self) -> None:
        self.tags: dict[str, str] = {}
        self.size = 0
        self.has_moves = False
        self._parts: list[str] = []
        self._depth = 0
        self._at_line_start = self._lacks_start = False

    @property
    def has_begun(self) -> bool:
        return bool(self.tags) or self.has_moves

    @property
    def lacks_result(self) -> bool:
        """Whether it has yet to reach the result that it announced. `0-0` is no token of its own, as it may castle."""
        ends_in_zeros = self.tags.get("result") == "0-0" and "".join(self._parts).rstrip().endswith("0-0")
        return ("result" in self.tags and not ends_in_zeros) or (bool(self.tags) and not self.has_moves)

    def is_followed_by(self, kind: Kind, text: str) -> bool:
        """Whether this movetext starts the next game: with neither tags nor results, a game is a line from move 1."""
        if self.tags or not self.has_moves or self._depth or kind != "text":
            return False
        return (self._at_line_start or text[0] == "\n") and bool(_STARTS_AGAIN.match(text))

    def add_tag(self, name: str, value: str) -> None:
        """Drops any title or comment that came before it."""
        self.tags[name] = value
        self.size += len(name) + len(value)
        if self._parts:
            self._parts = []

    def add(self, kind: Kind, text: str) -> None:
        """Takes a token of movetext. Before a game, all but the last text is dropped as a title or a comment."""
        if not self.has_begun:
            if kind == "text" and (start := _STARTS_MOVES.match(text)):
                self._parts, self._depth = [], 0
                self.has_moves, self._lacks_start = True, start["number"] not in (None, "1")
            elif kind == "comment" and (text.endswith("}") or text.lstrip()[0] == ";"):
                return
            elif kind != "result":
                self._parts, self.size = [], 0
        elif kind != "comment":
            self.has_moves = True
            self._depth = max(self._depth + (kind == "open") - (kind == "close"), 0)
        self._at_line_start = kind == "comment" and (self._at_line_start or text[0] == "\n")
        self._parts.append(text)
        self.size += len(text)

    def finish(self, *, cut_off: bool = False) -> Iterator[RawGame]:
        """The game, unless there was only a title. Moves amid other words count as one, so that its loss is told."""
        movetext = "".join(self._parts).strip()
        if self.has_begun or _HAS_MOVES.search(movetext):
            yield RawGame(self.tags, movetext, cut_off or self._lacks_start)


def split_games(lines: Iterable[str], spellings: dict[str, str] | None = None) -> Iterator[RawGame]:
    """Every game in `lines`, however it is laid out. One that lacks its start or its end is marked as cut off.

    A game's tags are named in lower case. `spellings` is filled with the way that each name was first written.
    """
    source, game = Lines(lines), _Draft()
    for kind, text, name in tokenise(source):
        if kind == "tag":
            if spellings is not None:
                spellings.setdefault(name.lower(), name)
            name = name.lower()
            if game.has_moves or (name in game.tags and name in _ONCE_A_GAME):
                yield from game.finish()
                game = _Draft()
            game.add_tag(name, text)
        else:
            if game.is_followed_by(kind, text):
                yield from game.finish()
                game = _Draft()
            game.add(kind, text)
            if kind == "result":
                yield from game.finish()
                game = _Draft()
        if game.size > MAX_GAME_CHARACTERS:
            raise too_long()
    if game.has_begun or not source.cut_off:
        # A plain file gives no sign of being cut, except by stopping mid-line before the result that it announced.
        yield from game.finish(cut_off=source.cut_off or (source.ended_mid_line and game.lacks_result))
    else:
        yield RawGame({}, "", cut_off=True)


def games_of_text(pgn: str, spellings: dict[str, str]) -> list[RawGame]:
    """From a table's cell or a JSON string. If that has no game, an empty one stands for it, to be counted."""
    return list(split_games(io.StringIO(f"{pgn}\n", newline=None), spellings)) or [RawGame({}, "")]


def whole_games(content: bytes) -> tuple[list[bytes], bytes]:
    """For a file that is appended to: the games that an empty line closes, and what a kill left of another."""
    ends = [0, *(match.end() for match in _GAME_END.finditer(content))]
    return [content[start:end] for start, end in itertools.pairwise(ends)], content[ends[-1] :]


def find_game_start(text: bytes) -> int | None:
    """In text from the middle of a file, a place between two games. A game that a comment quotes is passed over."""
    for match in _NEXT_GAME.finditer(text):
        if (start := match.end()) + _CONTEXT > len(text):
            break
        following = (pair.search(text, start, start + _CONTEXT) for pair in (_BRACES, _PARENTHESES))
        if not any(found and found[0] in b"})" for found in following):
            return start
    return None


def parse_game(text: bytes) -> RawGame:
    """The first game in `text`, or an empty one."""
    return next(split_games(text.decode(errors="surrogateescape").splitlines(keepends=True)), RawGame({}, ""))
