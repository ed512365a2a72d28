"""PGN's tokens, in one pass and in linear time.

A run of moves is one token, together with the comments among them, since a token for each would make reading a Lichess
dump several times slower. Joined again, the tokens of a game's movetext give its lines without their padding.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, cast

from oneply.core.errors import OneplyError

Kind = Literal["tag", "text", "comment", "open", "close", "result"]
Token = tuple[Kind, str, str]  # The kind, the text or a tag's value, and a tag's name.

MAX_GAME_CHARACTERS = 10_000_000
COMMENT = re.compile(r"\{[^}]*\}?|;[^\n]*")
_DASH, _HALF = r"(?:[-\u2013\u2014]|\ -\ )", "(?:1/2|½)"
# No digit may come before a result, unless it is a square's. A penalty can leave half a point for one side alone.
RESULT = rf"\*|(?:(?<!\d)|(?<=[a-h]\d))(?:(?:0|{_HALF}){_DASH}{_HALF}|(?:1|{_HALF}){_DASH}0|0{_DASH}1)"

_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<comment> \{{[^}}]*\}} | ;.* )
      | (?P<result> {RESULT} )
      | (?P<text> (?:
            \{{[^}}]*\}}
          | [^{{;()\[*\-\u2013\u2014]+ (?! [/2\ ]{{0,2}} [-\u2013\u2014] )  # Stops short of a possible result.
          | (?!{RESULT}) [^{{;()\[]
        )+ )
      | (?P<open> \( ) | (?P<close> \) ) | (?P<bracket> \[ ) | (?P<brace> \{{ )
    )""",
    re.VERBOSE,
)
_NAME, _STRING = r"\w[\w+#=:-]*", r'"([^"\\]*(?:\\.[^"\\]*)*)"'
_TAG = re.compile(rf"\[\s*({_NAME})\s*{_STRING}\s*\]")
_UNFINISHED_TAG = re.compile(rf"\[\s*(?:{_NAME}\s*(?:{_STRING})?)?")
_TAG_START = re.compile(rf'\[\s*{_NAME}\s*["“]')
# A value with bare quotes or a last backslash ends at `"]`. One without that ends at the first sign of an end.
_LOOSE_TAG = re.compile(
    rf'\[\s*({_NAME})\s*["“](?:((?:(?!{_TAG_START.pattern}).)*?)["”]\s*\]|([^"”\[\]\n]*)["”\]]?)',
)
_ESCAPE = re.compile(r'\\(["\\])')
_LOOK_AHEAD = 1000  # Tokens, after which a variation that holds a tag or a result is taken never to close.


class Lines:
    """An iterator of stripped lines, which can be put back. Once it is spent, it tells how the input ended."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.cut_off = False
        self._lines, self._last, self._put_back = iter(lines), "\n", list[str]()

    def __iter__(self) -> Iterator[str]:
        while self._put_back:
            yield self._put_back.pop()
        try:
            for line in self._lines:
                self._last = line
                yield line.replace("\ufeff", "").strip()  # Files joined end to end keep their byte-order marks.
                while self._put_back:
                    yield self._put_back.pop()
        except EOFError:
            self.cut_off = True

    def put_back(self, lines: list[str]) -> None:
        """Makes `lines` the next to be read."""
        self._put_back += reversed(lines)

    @property
    def ended_mid_line(self) -> bool:
        """Whether the last line lacks its line break."""
        return not self._last.endswith("\n")


def tokenise(lines: Lines) -> Iterator[Token]:
    """Every token. A tag or a result that comes out is never part of a comment or a variation."""
    return _settle_variations(_scan(lines))


def too_long() -> OneplyError:
    """The error for a game of over MAX_GAME_CHARACTERS."""
    return OneplyError(f"A game has over {MAX_GAME_CHARACTERS:,} characters. Is this file PGN?")


def _scan(lines: Lines) -> Iterator[Token]:
    for line in lines:
        if tag := _TAG.fullmatch(line):
            yield "tag", _unescaped(tag[2]), tag[1]
        elif line and line[0] not in "%;":
            yield from _scan_line(f"\n{line}", lines)


def _scan_line(line: str, lines: Lines) -> Iterator[Token]:
    """A comment or a tag that is open at the end of the line takes more of `lines`."""
    at = 0
    while match := _TOKEN.match(line, at):
        start, at = match.end() - 1, match.end()
        if match.lastgroup == "brace":
            rest_of_comment, after = _finish_comment(lines)
            yield "comment", line[match.start() :] + rest_of_comment, ""
            line, at = after, 0
        elif match.lastgroup != "bracket":
            yield cast(Kind, match.lastgroup), match[0], ""
        else:
            while _UNFINISHED_TAG.fullmatch(line, start) and (following := next(filter(None, lines), None)):
                line, start, at = f"{line[start:]}\n{following}", 0, 1
            if tag := _TAG.match(line, start) or _LOOSE_TAG.match(line, start):
                at = tag.end()
                yield "tag", _unescaped(tag[tag.lastindex or 0]), tag[1]
            else:
                yield "text", match[0], ""


def _unescaped(value: str) -> str:
    return (_ESCAPE.sub(r"\1", value) if "\\" in value else value).strip()


def _finish_comment(lines: Lines) -> tuple[str, str]:
    """The further lines of an open comment, and what follows it on the last of them.

    A comment may quote tags. But if a block of tags is followed by another `{`, or by no `}`, then the comment was
    never closed, and the tags start the next game.
    """
    taken: list[str] = []
    size, next_game = 0, None
    for line in lines:
        if next_game is None and taken and _is_tag_line(taken[-1]) and (not line or _is_tag_line(line)):
            next_game = len(taken) - 1
        taken.append(line)
        inside, brace, after = line.partition("}")
        size += len(line) + 1
        if next_game is not None and ("{" in inside or size > MAX_GAME_CHARACTERS):
            break
        if brace:
            return _joined([*taken[:-1], inside + brace]), after
        if size > MAX_GAME_CHARACTERS:
            raise too_long()
    if next_game is not None:
        lines.put_back(taken[next_game:])
    return _joined(taken[:next_game]), ""


def _is_tag_line(line: str) -> bool:
    return line.endswith("]") and bool(_TAG_START.match(line))


def _joined(lines: list[str]) -> str:
    return "".join(f"\n{line}" for line in lines if line)


def _settle_variations(tokens: Iterable[Token]) -> Iterator[Token]:
    """Blanks the tags and results inside a variation, once it closes. If it never does, they end its game."""
    held: list[Token] = []  # Everything since the first tag or result that is still in doubt.
    doubtful: list[tuple[int, int]] = []  # Each such token's depth, and its index in `held`.
    depth = 0
    for token in tokens:
        kind = token[0]
        if kind == "open":
            depth += 1
        elif not depth:
            yield token
            continue
        elif kind == "close":
            while doubtful and doubtful[-1][0] == depth:
                held[doubtful.pop()[1]] = "text", "\n", ""
            depth -= 1
        elif kind in ("tag", "result"):
            doubtful.append((depth, len(held)))
        held.append(token)
        if len(held) > _LOOK_AHEAD:
            depth, doubtful = 0, []
        if not doubtful:
            yield from held
            held = []
    yield from held
