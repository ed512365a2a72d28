"""Judging a game's moves, each by the position before it and by the position that it leads to.

Stockfish searches every position quickly, and both sides of a move in full if the move would be marked. Without
Stockfish a player looks at every position, and at the replies to its own best moves.
Moves are judged in order, and no search is of a later position, so a verdict never depends on the moves that follow.
Scores are those of `oneply.board.values`.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

import chess
import numpy as np

from oneply.board.rules import WIN, ending_moves, ending_scores
from oneply.board.values import MATE, mate_score, to_scores, win_probability
from oneply.core.errors import OneplyError, log
from oneply.engines.engine import Engine, EngineError, best_move
from oneply.engines.stockfish import find_stockfish, read_scores
from oneply.eval.mistakes import INACCURACY, MISTAKE, Verdict, chances_of
from oneply.play.engine_player import EnginePlayer
from oneply.play.player import Player
from oneply.play.spec import AnyPlayer, playing

MOST_DEPTH = 30
_DOUBT = 0.01  # Of win probability. A player takes a second look at a move that may give away as much.
_QUICK_DEPTH = 9  # Shallower searches see blunders that are not there.
_RIVALS = 3  # Without Stockfish, how many of the player's best moves a doubtful one is compared with.
_HISTORY = 100  # Plies that can bear on a repetition before the fifty-move rule ends the game.
_SUREST_CENTIPAWNS = 2000  # A player's certainty is no proof of mate.
_ENGINE_SECONDS = 3600
_SEQUEL_PLIES = 4


class Judged(NamedTuple):
    """One move. It is plain JSON, so that an interrupted review can store it."""

    after: int  # The score of the position that it leads to, for the opponent.
    best: str  # In UCI notation.
    best_score: int
    sequel: Sequence[str] = ()  # How Stockfish would go on after `best`.
    reply: str | None = None  # The opponent's best, unless the move ended the game.

    def verdict(self, move: chess.Move) -> Verdict:
        chance, best = _chance(-self.after), chess.Move.from_uci(self.best)
        return Verdict(chance, best, chance if move == best else _chance(self.best_score))


class _Look(NamedTuple):
    score: int  # For the side to move.
    best: dict[chess.Move, float]  # Moves with their win probabilities, best first. Empty if the game is over.
    depth: int = 0  # Of Stockfish's search, if there was one.
    sequel: Sequence[str] = ()


class Judge(Protocol):
    name: str
    second_opinion: str | None  # Stockfish's version and depth, if it judges in the player's place.

    def describe(self) -> dict[str, object]: ...

    def judge_game(self, final: chess.Board) -> list[Judged]:
        """One for each move in the board's stack."""

    def clear_answer(self, board: chess.Board) -> str | None:
        """The best move, in UCI notation, if any other would be a mistake. The position has several moves."""


class StockfishJudge(Judge):
    def __init__(self, engine: Engine, depth: int, watch: Callable[[], object]) -> None:
        self._engine, self._depth, self._watch = engine, depth, watch
        self.name = self.second_opinion = f"{engine.name} at depth {depth}"

    def describe(self) -> dict[str, object]:
        return {"name": self.name, "engine": self._engine.name, "depth": self._depth}

    def judge_game(self, final: chess.Board) -> list[Judged]:
        boards, quick = list(_positions(final)), min(_QUICK_DEPTH, self._depth)
        self._engine.new_game()
        judged, before = [], self._search(boards[0], quick)
        for move, (board, next_board) in zip(final.move_stack, itertools.pairwise(boards), strict=True):
            after = self._search(next_board, quick)
            if quick < self._depth and _would_be_marked(move, before, after):
                after = self._search(next_board, self._depth)  # First, so that the hash table knows what it leads to.
                if before.depth < self._depth:
                    before = self._search(board, self._depth)
            judged.append(Judged(after.score, _first(before).uci(), before.score, before.sequel, _reply(after)))
            before = after
        return judged

    def clear_answer(self, board: chess.Board) -> str | None:
        self._engine.new_game()
        output = self._engine.search(f"fen {board.fen()}", f"depth {self._depth}", _ENGINE_SECONDS, lines=2)
        self._engine.configure({"MultiPV": 1})
        scores = read_scores(output, self._depth)
        return _far_ahead({chess.Move.from_uci(move): _chance(score) for move, score in scores.items()})

    def _search(self, board: chess.Board, depth: int) -> _Look:
        if not any(board.legal_moves):
            return _game_over(board)
        self._watch()
        position = " ".join(["fen", board.root().fen(), "moves", *map(chess.Move.uci, board.move_stack)])
        output = self._engine.search(position, f"depth {depth}", _ENGINE_SECONDS)
        best = best_move(output)
        score = read_scores(output).get(best)
        if score is None:
            raise EngineError(f"{self._engine.name} gave no score in {board.fen()}. With --depth 0 it is not asked.")
        move = chess.Move.from_uci(best)
        score = ending_scores(board, [move]).get(0, score)
        sequel = output.rpartition(f" pv {best}")[2].partition("\n")[0].split()[:_SEQUEL_PLIES]
        return _Look(score, {move: _chance(score)}, depth, sequel)


class PlayerJudge(Judge):
    def __init__(self, player: Player, watch: Callable[[], object]) -> None:
        self.player, self._watch = player, watch
        self.name, self.second_opinion = player.name, None

    def describe(self) -> dict[str, object]:
        return self.player.describe()

    def judge_game(self, final: chess.Board) -> list[Judged]:
        """Moves are compared at the same depth, since a model overrates the chances of the side to move."""
        boards, moves = list(_positions(final)), final.move_stack
        looks = self._look(boards)
        rivals = list(map(_rivals, moves, looks, looks[1:]))
        replies = iter(
            self._look([_after(board, each) for board, some in zip(boards, rivals, strict=False) for each in some])
        )
        judged = []
        for move, (look, after), others in zip(moves, itertools.pairwise(looks), rivals, strict=True):
            scores = {move: _blend(look.best[move], after)}
            scores |= {each: _blend(look.best[each], next(replies)) for each in others}
            best = min(scores, key=scores.__getitem__)
            judged.append(Judged(scores[move], best.uci(), -scores[best], reply=_reply(after)))
        return judged

    def clear_answer(self, board: chess.Board) -> str | None:
        return _far_ahead(self._look([board])[0].best)

    def _look(self, boards: Sequence[chess.Board]) -> list[_Look]:
        looks = list(map(_game_over, boards))
        going_on = [index for index, board in enumerate(boards) if any(board.legal_moves)]
        for start in range(0, len(going_on), self.player.batch_size):
            self._watch()
            batch = going_on[start : start + self.player.batch_size]
            for index, evaluation in zip(batch, self.player.evaluate([boards[i] for i in batch]), strict=True):
                chances = chances_of(evaluation, self.player)
                ranked = {evaluation.moves[i]: float(chances[i]) for i in evaluation.ranking()}
                best, chance = next(iter(ranked.items()))
                mates = ending_moves(boards[index], [best]).get(0) == WIN
                looks[index] = _Look(mate_score(1) if mates else _score(chance), ranked)
        return looks


@contextlib.contextmanager
def judging(player: AnyPlayer, depth: int, watch: Callable[[], object] = lambda: None) -> Iterator[Judge]:
    """Stockfish judges, unless it is absent, `depth` is 0, or the player is an engine itself.

    `watch` is called as each game's work goes on, and may raise an exception to stop it.
    """
    if not 0 <= depth <= MOST_DEPTH:
        raise OneplyError(f"--depth must be from 0 to {MOST_DEPTH}, not {depth}.")
    with contextlib.ExitStack() as stack:
        if player != "default":  # That is known to be a model, and takes seconds to load.
            player = stack.enter_context(playing(player))
        program = _stockfish_if_present() if depth and not isinstance(player, EnginePlayer) else None
        if program:
            yield StockfishJudge(stack.enter_context(Engine([program])), depth, watch)
        else:
            yield PlayerJudge(stack.enter_context(playing(player)), watch)


def _stockfish_if_present() -> str | None:
    try:
        return find_stockfish()
    except OneplyError as error:
        log.warning("%s Until then the player judges alone, and is often wrong.", error)
        return None


def _game_over(board: chess.Board) -> _Look:
    return _Look(-MATE if board.is_check() else 0, {})


def _positions(final: chess.Board) -> Iterator[chess.Board]:
    """Before each move and after the last, with a bounded history, so that a long game takes linear time."""
    board = final.root()
    yield board.copy()
    for move in final.move_stack:
        board.push(move)
        yield board.copy(stack=min(max(board.halfmove_clock, 2), _HISTORY))


def _rivals(move: chess.Move, look: _Look, after: _Look) -> list[chess.Move]:
    """The moves that a doubtful one is compared with."""
    if not _is_in_doubt(move, look, after):
        return []
    loses = after.score >= _SUREST_CENTIPAWNS  # Then the player's favourites may overlook the same threat.
    return [each for each in itertools.islice(look.best, None if loses else _RIVALS) if each != move]


def _is_in_doubt(move: chess.Move, before: _Look, after: _Look) -> bool:
    """Whether the move looks worse than the best, or the two positions' scores do not agree."""
    best = _chance(before.score)
    return max(best - before.best.get(move, best), abs(best - _chance(-after.score))) >= _DOUBT


def _would_be_marked(move: chess.Move, before: _Look, after: _Look) -> bool:
    return move != _first(before) and _chance(before.score) - _chance(-after.score) >= INACCURACY.loss


def _blend(chance: float, after: _Look) -> int:
    """The opponent's score: between the move's own value and the next position's, unless that one is certain."""
    certain = not after.best or abs(after.score) >= _SUREST_CENTIPAWNS
    return after.score if certain else _score((1 - chance + _chance(after.score)) / 2)


def _after(board: chess.Board, move: chess.Move) -> chess.Board:
    after = board.copy()
    after.push(move)
    return after


def _first(look: _Look) -> chess.Move:
    return next(iter(look.best))


def _reply(after: _Look) -> str | None:
    return _first(after).uci() if after.best else None


def _far_ahead(chances: dict[chess.Move, float]) -> str | None:
    best, *others = sorted(chances, key=lambda move: -chances[move])
    return best.uci() if others and chances[best] - chances[others[0]] >= MISTAKE.loss else None


def _chance(score: int) -> float:
    return float(win_probability(np.array(score)))


def _score(chance: float) -> int:
    return int(np.clip(to_scores(np.array(chance)), -_SUREST_CENTIPAWNS, _SUREST_CENTIPAWNS))
