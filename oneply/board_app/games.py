"""Whole games, between PGN and the tree that the page keeps."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, cast

import chess
import chess.pgn
import msgspec
from msgspec import Meta

from oneply.board.context import RATINGS
from oneply.board.fen import parse_fen
from oneply.board.pgn import RawGame, UnusableGameError, parse_game, replay
from oneply.board_app.positions import MOST_PLIES, Line, Visit, result_of
from oneply.core import defaults
from oneply.core.errors import OneplyError
from oneply.datasets.account import regulars
from oneply.eval.coach import Coach
from oneply.eval.game_review import ReviewedGame, mark_game
from oneply.eval.game_tree import format_tree, game_tree
from oneply.eval.judge import Judge, judging
from oneply.eval.position_text import read_move
from oneply.eval.practice import Practice, rank_mistakes
from oneply.play.network_player import NetworkPlayer

MOST_MOVES = 5000  # In one game, with its variations.
_TOO_LONG = f"The page takes games of up to {MOST_PLIES:,} plies, or {MOST_MOVES:,} with variations. Use oneply review."
_CAUSES = {
    "variant": "it is not standard chess",
    "illegal move": "{} is not legal",
    "illegal set-up": "the position that it starts from is impossible",
    "cut off": "it stops in the middle",
    "bad line": "it is not a game",
    "unclosed comment": "a comment has no closing brace",
    "unclosed variation": "a variation has no closing bracket",
}


class Node(msgspec.Struct):
    parent: int  # The place of an earlier node, or -1 after the start. A parent's first child is its main line.
    uci: str
    san: str = ""
    fen: str = ""
    comments: list[str] = []
    before: list[str] = []  # The comments that open a variation.
    nags: list[Annotated[int, Meta(ge=0, le=999)]] = []
    result: str | None = None  # If the move ends the game.


class Tree(msgspec.Struct):
    """Flat, since a long game would nest too deeply for JSON."""

    fen: Annotated[str, Meta(max_length=200)]
    tags: dict[str, str]
    comments: list[str]
    nodes: Annotated[list[Node], Meta(max_length=MOST_MOVES)]


class ToReview(msgspec.Struct):
    tree: Tree
    player: str
    elo: Annotated[int, Meta(ge=RATINGS[0], le=RATINGS[-1])] | None = None
    person: str | None = None  # A personal model among the players.


class Reviews(msgspec.Struct):
    games: list[ReviewedGame]  # Their marked moves are enough.


class Attempt(Line, kw_only=True):
    """Its last move is the one to judge."""

    player: str


def opened(raw: RawGame, spellings: dict[str, str]) -> dict[str, object]:
    """The game's tree, or why it cannot be read."""
    try:
        played = replay(raw, _check_length, until_null_move=True)
        game = game_tree(raw, played.final, spellings)
        game.headers["Result"] = result_of(played.final) or raw.result
        tree = _flatten(game)
    except UnusableGameError as error:
        cause = _CAUSES.get(str(error), "{}").format(error.detail.removeprefix(str(error)).strip() or error)
        return {"tree": None, "notice": f"Cannot read this game: {cause}."}
    except OneplyError as error:
        return {"tree": None, "notice": str(error)}
    notice = "A player passes in this game. What follows is kept as a comment." if played.plies_left_out else None
    return {"tree": tree, "notice": notice}


def write(tree: Tree, _: Visit) -> dict[str, str]:
    game = _grow(tree)
    if result := result_of(game.end().board()):  # A game that an earlier release stored may not say so.
        game.headers["Result"] = result
    return {"pgn": format_tree(game)}


def review(asked: ToReview, visit: Visit) -> dict[str, object]:
    """The report, and the game with its marks."""
    game = _grow(asked.tree)
    _check_length(final := game.end().board())
    raw = parse_game(format_tree(game).encode())  # For its ratings and clocks.
    person = visit.roster.named(asked.person) if asked.person else None
    coach = Coach(visit.roster.human, cast(NetworkPlayer | None, person), asked.elo)
    with _judging(asked.player, visit) as judge:
        judged = judge.judge_game(final)
        report = coach.explain(mark_game(game, judged, judge), raw, final, judged)
    return {"report": report, "tree": _flatten(game), "player": asked.player, "secondOpinion": judge.second_opinion}


def practice(reviews: Reviews, _: Visit) -> list[Practice]:
    """For each player who is in all the games, with every mistake as an example."""
    names = regulars([RawGame({"white": game.white.name, "black": game.black.name}, "") for game in reviews.games])
    if not names:
        raise OneplyError("These games are reviewed. To rank what to practise, load games of one player.")
    if any(move.judgement and not (move.tactics and move.peer_probability) for g in reviews.games for move in g.moves):
        raise OneplyError("One of these reviews is damaged. Review that game again.")
    return [rank_mistakes(name, reviews.games, examples=MOST_MOVES) for name in names]


def attempt(tried: Attempt, visit: Visit) -> dict[str, object]:
    """What a review would say of one move."""
    board = tried.board().copy(stack=1)
    if not board.move_stack:
        raise OneplyError("There is no move to judge.")
    with _judging(tried.player, visit) as judge:
        verdict = judge.judge_game(board)[0].verdict(board.peek())
    return {"judgement": verdict.mark and verdict.mark.name, "loss": verdict.loss}


@contextlib.contextmanager
def _judging(name: str, visit: Visit) -> Iterator[Judge]:
    def stop_if_abandoned() -> None:
        if visit.abandoned():
            raise OneplyError("The review was cancelled.")

    with visit.player(name) as player, judging(player, defaults.REVIEW_DEPTH, stop_if_abandoned) as judge:
        yield judge


def _check_length(board: chess.Board) -> None:
    if len(board.move_stack) > MOST_PLIES:
        raise OneplyError(_TOO_LONG)


def _flatten(game: chess.pgn.Game) -> Tree:
    nodes: list[Node] = []
    waiting: list[tuple[int, chess.pgn.GameNode, chess.Board]] = [(-1, game, game.board())]
    while waiting:
        place, parent, before = waiting.pop()
        for child in parent.variations:
            board = before.copy(stack=False)
            san = board.san_and_push(child.move)
            waiting.append((len(nodes), child, board))
            notes = (child.comments, child.starting_comments, sorted(child.nags))
            nodes.append(Node(place, child.move.uci(), san, board.fen(), *notes, result_of(board)))
        if len(nodes) > MOST_MOVES:
            raise OneplyError(_TOO_LONG)
    return Tree(game.board().fen(), dict(game.headers), game.comments, nodes)


def _grow(tree: Tree) -> chess.pgn.Game:
    start, raw = parse_fen(tree.fen), RawGame({name.lower(): value for name, value in tree.tags.items()}, "")
    game = game_tree(raw, start, {name.lower(): name for name in tree.tags})
    game.comments = tree.comments
    grown: dict[int, tuple[chess.pgn.GameNode, chess.Board]] = {-1: (game, start)}
    for place, node in enumerate(tree.nodes):
        if node.parent not in grown:
            raise OneplyError("A move of this game follows no other. Load the game again.")
        parent, before = grown[node.parent]
        board = before.copy(stack=False)
        board.push(move := read_move(board, node.uci))
        child = parent.add_variation(move, comment=node.comments, starting_comment=node.before, nags=node.nags)
        grown[place] = child, board
    return game
