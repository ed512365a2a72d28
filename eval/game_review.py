"""One judged game, as a report and as marks in its PGN."""

import dataclasses
import math
import re
import statistics
from collections.abc import Sequence

import chess
import chess.pgn

from oneply.board.values import MATE, MAX_CENTIPAWNS
from oneply.eval.judge import Judge, Judged
from oneply.eval.mistakes import MARKS, numbered

_MOVE_ASSESSMENTS = set(range(chess.pgn.NAG_GOOD_MOVE, chess.pgn.NAG_DUBIOUS_MOVE + 1))
_EVAL = re.compile(r"\ ?\[%eval\s[^\[\]]*\]")
_SIGNATURE = re.compile(r"\ ?\[%oneply comment(?: \$(\d))?\]")  # Says what a review added to a move.
_OWN_COMMENT = re.compile(rf"(?:{'|'.join(mark.name.title() for mark in MARKS)}): \S+ was better\.")


@dataclasses.dataclass(frozen=True)
class ReviewedMove:
    move: str  # With its number, as in "12... Qd7".
    san: str
    uci: str
    win_probability: float  # White's, after the move.
    loss: float  # The win probability that the mover gave away.
    judgement: str | None
    better: str | None  # In SAN, for a move with a judgement.


@dataclasses.dataclass(frozen=True)
class ReviewedSide:
    name: str
    accuracy: float | None  # From 0 to 1. None for a side that made no move.
    inaccuracies: int
    mistakes: int
    blunders: int


@dataclasses.dataclass(frozen=True)
class ReviewedGame:
    number: int  # Its place among all the games given, counting from 1.
    white: ReviewedSide
    black: ReviewedSide
    result: str
    moves: list[ReviewedMove]


def mark_game(game: chess.pgn.Game, judged: Sequence[Judged], judge: Judge, number: int = 1) -> ReviewedGame:
    """Adds evaluations, marks and better moves to the main line of `game`, and returns the same as a report."""
    board, moves = game.board(), []
    white_first = board.turn
    for node, each in zip(list(game.mainline()), judged, strict=True):
        verdict, mover = each.verdict(node.move), board.turn
        mark, better = verdict.mark, board.san(verdict.best)
        _forget_earlier_review(node)
        signature = ""
        if mark:
            signature = "[%oneply comment]"
            if not node.nags & _MOVE_ASSESSMENTS:  # The author's own "!" or "?" stands.
                node.nags.add(mark.nag)
                signature = f"[%oneply comment ${mark.nag}]"
            node.comments.insert(0, f"{mark.name.title()}: {better} was better.")
            if not node.parent.has_variation(verdict.best):
                node.parent.add_variation(verdict.best)
        _set_eval(node, -each.after if mover == chess.WHITE else each.after, signature)
        chance = verdict.chance if mover == chess.WHITE else 1 - verdict.chance
        names = (numbered(board, node.move), board.san(node.move), node.move.uci())
        moves.append(ReviewedMove(*names, chance, verdict.loss, *((mark.name, better) if mark else (None, None))))
        board.push(node.move)
    _sign(game, judge)
    white, black = (moves[::2], moves[1::2]) if white_first else (moves[1::2], moves[::2])
    tags = game.headers
    return ReviewedGame(number, _side(tags["White"], white), _side(tags["Black"], black), tags["Result"], moves)


def _forget_earlier_review(node: chess.pgn.ChildNode) -> None:
    """Only what it signed, since an author may have written the very same."""
    signature = _SIGNATURE.search(" ".join(node.comments))
    if not signature:
        return
    node.nags.discard(int(signature[1] or 0))
    node.comments = [kept for comment in node.comments if (kept := _SIGNATURE.sub("", comment).strip())]
    if own := next(filter(_OWN_COMMENT.fullmatch, node.comments), None):
        node.comments.remove(own)


def _set_eval(node: chess.pgn.ChildNode, score: int, signature: str) -> None:
    """From White's score. It shares a comment with the clock, and a checkmate has none, both as on Lichess."""
    comments = [kept for comment in node.comments if (kept := _EVAL.sub("", comment).strip())]
    if moves := MATE - abs(score):
        value = f"{score / 100:.2f}" if abs(score) <= MAX_CENTIPAWNS else f"#{moves if score > 0 else -moves}"
        commands = comments.pop() if comments and comments[-1].startswith("[%") else ""
        comments.append(" ".join(filter(None, [f"[%eval {value}]", commands, signature])))
    node.comments = comments


def _sign(game: chess.pgn.Game, judge: Judge) -> None:
    ours = " ".join(f"oneply ({', '.join(filter(None, [judge.player.name, judge.second_opinion]))})".split())
    others = re.sub(r"(?:^|; )oneply \(.*\)$|^\?$", "", game.headers.get("Annotator", ""))
    game.headers["Annotator"] = f"{others}; {ours}" if others else ours


def _side(name: str, moves: Sequence[ReviewedMove]) -> ReviewedSide:
    accuracy = statistics.fmean(move_accuracy(move.loss) for move in moves) if moves else None
    return ReviewedSide(name, accuracy, *(sum(move.judgement == mark.name for move in moves) for mark in MARKS[::-1]))


def move_accuracy(loss: float) -> float:
    """Lichess's curve from the win probability that a move gives away.

    >>> [round(move_accuracy(loss), 2) for loss in (0, 0.05, 0.15, 1)]
    [1.0, 0.8, 0.51, 0.0]
    """
    return max(1.031668 * math.exp(-4.354 * loss) - 0.031669, 0.0)
