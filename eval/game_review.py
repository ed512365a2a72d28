"""One judged game, as a report and as marks in its PGN."""

import contextlib
import dataclasses
import math
import re
import statistics
from collections.abc import Sequence

import chess
import chess.pgn

from oneply.board.values import MATE, MAX_CENTIPAWNS
from oneply.eval.judge import Judge, Judged
from oneply.eval.mistakes import MARKS, Mark, numbered

_MOVE_ASSESSMENTS = set(range(chess.pgn.NAG_GOOD_MOVE, chess.pgn.NAG_DUBIOUS_MOVE + 1))
_EVAL = re.compile(r"\ ?\[%eval\s[^\[\]]*\]")
# Says what a review added to a move: a comment, and perhaps a glyph and the moves of a variation.
_SIGNATURE = re.compile(r"\ ?\[%oneply comment(?: \$(\d))?((?: [a-h][1-8][a-h][1-8][qrbn]?)*)\]")
_OWN_COMMENT = re.compile(rf"(?:{'|'.join(mark.name.title() for mark in MARKS)}): \S+ was better\.")


@dataclasses.dataclass(frozen=True)
class Tactics:
    """By name, the weightiest first."""

    allowed: list[str]  # Those of the opponent's best reply.
    missed: list[str]  # Those of the better move.


@dataclasses.dataclass(frozen=True)
class ReviewedMove:
    """The fields from `fen` on are those that `oneply.eval.coach` gives a move with a judgement."""

    move: str  # With its number, as in "12... Qd7".
    san: str
    uci: str
    win_probability: float  # White's, after the move.
    loss: float  # The win probability that the mover gave away.
    judgement: str | None
    better: str | None  # In SAN, for a move with a judgement.
    better_line: list[str]  # That move and those that would follow it.
    better_win_probability: float | None  # White's.
    mate: int | None  # In how many moves White mates after the move, or below 0 Black, where that is known.
    fen: str | None = None  # Before the move.
    phase: str | None = None
    rating: int | None = None
    human_probability: float | None = None  # How often people of that rating, or the one person, would play it.
    better_probability: float | None = None  # How often they would find the better move.
    peer_probability: float | None = None  # The first again, but always for people of that rating,
    stronger_probability: float | None = None  # and for those who are a little stronger.
    tactics: Tactics | None = None
    advice: str | None = None  # All that in a sentence or two.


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
        was_reworded = _forget_earlier_review(node)
        line = [verdict.best, *map(chess.Move.from_uci, each.sequel)] if mark else []
        signature = _add_mark(node, mark, better, line, was_reworded) if mark else ""
        score = -each.after if mover == chess.WHITE else each.after
        _set_eval(node, score, signature)
        chance, best_chance = (each if mover else 1 - each for each in (verdict.chance, verdict.best_chance))
        moves.append(
            ReviewedMove(
                move=numbered(board, node.move),
                san=board.san(node.move),
                uci=node.move.uci(),
                win_probability=chance,
                loss=verdict.loss,
                judgement=mark.name if mark else None,
                better=better if mark else None,
                better_line=list(map(board.copy(stack=False).san_and_push, line)),
                better_win_probability=best_chance if mark else None,
                mate=_moves_to_mate(score),
            )
        )
        board.push(node.move)
    _sign(game, judge)
    white, black = (moves[::2], moves[1::2]) if white_first else (moves[1::2], moves[::2])
    tags = game.headers
    return ReviewedGame(number, _side(tags["White"], white), _side(tags["Black"], black), tags["Result"], moves)


def _add_mark(
    node: chess.pgn.ChildNode, mark: Mark, better: str, line: Sequence[chess.Move], was_reworded: bool
) -> str:
    """Returns the signature. The author's own "!" or "?" stands, and so does their variation."""
    added = ["[%oneply comment"]
    if not (was_reworded and better in " ".join(node.comments)):
        node.comments.insert(0, f"{mark.name.title()}: {better} was better.")
    if not node.nags & _MOVE_ASSESSMENTS:
        node.nags.add(mark.nag)
        added.append(f"${mark.nag}")
    if not node.parent.has_variation(line[0]):
        node.parent.add_line(line)
        added += map(chess.Move.uci, line)
    return f"{' '.join(added)}]"


def _moves_to_mate(score: int) -> int | None:
    moves = MATE - abs(score)
    return int(math.copysign(moves, score)) if moves and abs(score) > MAX_CENTIPAWNS else None


def _remove_line(node: chess.pgn.GameNode, line: Sequence[chess.Move]) -> None:
    """From its end, as far as nobody has added to it."""
    if line and node.has_variation(line[0]):
        _remove_line(child := node.variation(line[0]), line[1:])
        if not (child.variations or child.comments or child.starting_comments or child.nags or child.is_mainline()):
            node.remove_variation(child)


def _forget_earlier_review(node: chess.pgn.ChildNode) -> bool:
    """Only what it signed, since an author may have written the very same. Returns whether they changed its words."""
    signature = _SIGNATURE.search(" ".join(node.comments))
    if not signature:
        return False
    node.nags.discard(int(signature[1] or 0))
    with contextlib.suppress(ValueError):
        _remove_line(node.parent, list(map(chess.Move.from_uci, signature[2].split())))
    node.comments = [kept for comment in node.comments if (kept := _SIGNATURE.sub("", comment).strip())]
    for place, comment in enumerate(node.comments):
        rest, found = _OWN_COMMENT.subn("", comment, count=1)  # An editor may have joined the author's note to it.
        if found:
            node.comments[place : place + 1] = filter(None, [" ".join(rest.split())])
            return False
    return True


def _set_eval(node: chess.pgn.ChildNode, score: int, signature: str) -> None:
    """From White's score. It shares a comment with the clock, and a checkmate has none, both as on Lichess."""
    comments = [kept for comment in node.comments if (kept := _EVAL.sub("", comment).strip())]
    if abs(score) != MATE:
        value = f"#{moves}" if (moves := _moves_to_mate(score)) else f"{score / 100:.2f}"
        commands = comments.pop() if comments and comments[-1].startswith("[%") else ""
        comments.append(" ".join(filter(None, [f"[%eval {value}]", commands, signature])))
    node.comments = comments


def _sign(game: chess.pgn.Game, judge: Judge) -> None:
    ours = " ".join(f"oneply ({judge.name})".split())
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
