"""A game with all that its PGN holds: tags, comments, annotation glyphs and variations."""

import re
from collections.abc import Iterator, Mapping

import chess
import chess.pgn

from oneply.board.pgn import GLYPHS, NOT_A_MOVE, RawGame, plain_san
from oneply.board.pgn_tokens import COMMENT

_COMMENT_OR_BRACKET = re.compile(rf"({COMMENT.pattern}|[()])")
_MOVES_OR_NOT = re.compile(f"({NOT_A_MOVE.pattern})", re.VERBOSE)
_NAMELESS_SYMBOL = re.compile("[\u2190-\u2bff]")  # PGN gives it no number, so it becomes a comment.
_STANDARD_SPELLINGS = {name.lower(): name for name in (*chess.pgn.TAG_ROSTER, "Annotator")}
_NOT_IN_A_NAME = re.compile(r"\A[^A-Za-z0-9]|[^\w+#=:-]", re.ASCII)
_SET_UP_TAGS = ("fen", "setup", "variant")  # python-chess acts on these, and knows fewer spellings than we do.


def game_tree(raw: RawGame, final: chess.Board, spellings: Mapping[str, str]) -> chess.pgn.Game:
    """`final` is what `replay` gave for `raw`. From a null or illegal move on, a line is kept as a comment."""
    game = chess.pgn.Game()
    game.setup(final.root())
    for name, value in raw.tags.items():
        if name not in _SET_UP_TAGS:
            spelt = _STANDARD_SPELLINGS.get(name) or spellings.get(name, name)
            game.headers[_NOT_IN_A_NAME.sub("x", spelt or "x")] = " ".join(value.splitlines())
    if "variant" in raw.tags:
        game.headers["Variant"] = "From Position" if "FEN" in game.headers else "Standard"
    game.headers["Result"] = raw.result
    _add_moves(game, final, _tokens(raw.movetext))
    return game


def format_tree(game: chess.pgn.Game) -> str:
    """As PGN, closed by an empty line."""
    return f"{game.accept(chess.pgn.StringExporter(columns=100))}\n\n"


def _tokens(movetext: str) -> Iterator[str]:
    """Comments, brackets, glyphs such as `$2`, and words that should be moves."""
    for index, part in enumerate(_COMMENT_OR_BRACKET.split(movetext)):
        if index % 2:
            yield part
            continue
        for place, text in enumerate(_MOVES_OR_NOT.split(plain_san(part))):
            if place % 2 == 0:
                yield from text.split()
            elif text in GLYPHS or re.fullmatch(r"\$\d{1,3}", text):
                yield f"${GLYPHS.get(text, text[1:])}"
            elif _NAMELESS_SYMBOL.fullmatch(text):
                yield f"{{{text}}}"


def _add_moves(game: chess.pgn.Game, final: chess.Board, tokens: Iterator[str]) -> None:
    board = final.root()
    node: chess.pgn.GameNode = game
    interrupted: list[chess.pgn.ChildNode] = []  # For each open variation, the move to which it is an alternative.
    leading: list[str] | None = None  # The comments of a variation that has no move yet.

    def close_variation() -> chess.pgn.GameNode:
        resumed, end = interrupted.pop(), node
        while end is not resumed.parent:
            assert end.parent
            board.pop()
            end = end.parent
        board.push(resumed.move)
        resumed.comments += leading or []
        return resumed

    for token in tokens:
        comments = node.comments if leading is None else leading
        if token[0] in "{;":
            comments.append(_comment_text(token))
        elif re.fullmatch(r"\$\d{1,3}", token):
            if leading is None:
                node.nags.add(int(token[1:]))
        elif token == "(" and isinstance(node, chess.pgn.ChildNode) and leading is None:
            interrupted.append(node)
            board.pop()
            node, leading = node.parent, []
        elif token == "(":
            comments.append(f"({_rest_of_line(tokens)})")
        elif token == ")":
            if interrupted:
                node, leading = close_variation(), None
        elif move := _legal(board, token):
            node, leading = node.add_variation(move, starting_comment=leading or []), None
            board.push(move)
        elif interrupted or board.ply() == final.ply():  # Or it is part of a move number, such as "2 {so} . Nf3".
            comments.append(f"{token} {_rest_of_line(tokens, closed=bool(interrupted))}".strip())
            if interrupted:
                node, leading = close_variation(), None


def _legal(board: chess.Board, word: str) -> chess.Move | None:
    try:
        return board.parse_san(word) or None
    except ValueError:
        return None


def _comment_text(token: str) -> str:
    return " ".join((token[1:].removesuffix("}") if token[0] == "{" else token[1:]).split())


def _rest_of_line(tokens: Iterator[str], *, closed: bool = True) -> str:
    """Takes the tokens through the bracket that closes this line, or else all of them."""
    words, depth = [], 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if closed and depth < 0:
            break
        words.append(_comment_text(token) if token[0] in "{;" else token)
    return " ".join(words)
