"""What a mistake says about its player: how often people make it, and which tactic it missed or allowed."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple, Self, cast

import chess

from oneply.board.context import RATINGS, Situation
from oneply.board.pgn import RawGame
from oneply.board.situations import situations
from oneply.board.values import MAX_CENTIPAWNS
from oneply.core.errors import OneplyError
from oneply.eval.game_review import ReviewedGame, ReviewedMove, Tactics
from oneply.eval.groups import phase_of
from oneply.eval.judge import Judged
from oneply.eval.themes import WITH_ARTICLE, themes_of
from oneply.play.network_player import NetworkPlayer
from oneply.play.player import Player
from oneply.play.spec import load_player
from oneply.storage.places import Location

STRONGER_BY = 200  # Rating points.
_RAREST_NAMED = 50


class Correction(NamedTuple):
    """A line through the log-odds. The model cannot tell a mistake from the best move, but people partly can."""

    slope: float
    offset: float

    def applied(self, probability: float) -> float:
        bounded = min(max(probability, 1e-6), 1 - 1e-6)
        return 1 / (1 + math.exp(-self.slope * math.log(bounded / (1 - bounded)) - self.offset))


# From `python -m dev.calibrate_coach`.
OF_A_MISTAKE = Correction(0.9, -0.45)
OF_THE_BEST_MOVE = Correction(0.76, 0.2)


class _Mistake(NamedTuple):
    ply: int
    board: chess.Board  # Before it, with the last two moves.
    move: chess.Move
    judged: Judged
    situation: Situation


@dataclasses.dataclass(frozen=True)
class Coach:
    peers: NetworkPlayer  # A model of people of any rating.
    person: NetworkPlayer | None = None  # A personal model, whose figures are then the ones shown.
    elo: int | None = None  # In place of the games' own ratings.

    def __post_init__(self) -> None:
        for player in filter(None, (self.peers, self.person)):
            if not isinstance(player, NetworkPlayer) or not player.model.config.rated:
                raise OneplyError(
                    f"{player.name} is no model of people. Give `human`, or one from `human personalise`."
                )

    @classmethod
    def load(cls, human: Location, elo: int | None) -> Self:
        """`human` is a personal model, or one of people in general."""
        with load_player(str(human)) as named:  # An engine is closed, and then refused.
            people = cast(NetworkPlayer, named)
        return (
            cls(cast(NetworkPlayer, load_player("human")), people, elo)
            if is_personal(named)
            else cls(people, None, elo)
        )

    def explain(self, report: ReviewedGame, raw: RawGame, final: chess.Board, judged: Sequence[Judged]) -> ReviewedGame:
        """The same report, with the coach's fields for each move that has a judgement."""
        board, mistakes = final.root(), list[_Mistake]()
        played_in = situations(raw, final, self._ratings(raw))
        for ply, move in enumerate(final.move_stack):
            if report.moves[ply].judgement:
                mistakes.append(_Mistake(ply, board.copy(stack=2), move, judged[ply], played_in[ply]))
            board.push(move)
        peers, stronger = (_probabilities(self.peers, mistakes, more) for more in (0, STRONGER_BY))
        shown = _probabilities(self.person, mistakes, 0) if self.person else peers
        moves = list(report.moves)
        for mistake, own, peer, above in zip(mistakes, shown, peers, stronger, strict=True):
            explained = dataclasses.replace(
                moves[mistake.ply],
                fen=mistake.board.fen(),
                phase=phase_of(mistake.board),
                rating=mistake.situation.rating,
                human_probability=own.played,
                better_probability=own.better,
                peer_probability=peer.played,
                stronger_probability=above.played,
                tactics=_tactics(mistake),
            )
            moves[mistake.ply] = dataclasses.replace(explained, advice=_advice(explained, bool(self.person)))
        return dataclasses.replace(report, moves=moves)

    def _ratings(self, game: RawGame) -> tuple[int, int]:
        """White's and Black's. One that is missing is the opponent's, or else the model's own."""
        usual = (self.person or self.peers).options.elo
        assert usual
        white, black = (self.elo or game.rating(side) for side in ("white", "black"))
        return _in_range(white or black or usual), _in_range(black or white or usual)


def is_personal(player: Player) -> bool:
    return isinstance(player, NetworkPlayer) and {"rating", "games"} <= player.model.provenance.keys()


class _Probabilities(NamedTuple):
    played: float
    better: float


def _probabilities(people: NetworkPlayer, mistakes: Sequence[_Mistake], more_rating: int) -> list[_Probabilities]:
    raised = [each.situation._replace(rating=_in_range(each.situation.rating + more_rating)) for each in mistakes]
    evaluations = people.evaluate_in([each.board for each in mistakes], raised, distributions=False)
    found = []
    for mistake, evaluation in zip(mistakes, evaluations, strict=True):
        assert evaluation.move_probabilities is not None
        of_move = dict(zip(evaluation.moves, evaluation.move_probabilities.tolist(), strict=True))
        played = OF_A_MISTAKE.applied(of_move[mistake.move])
        better = OF_THE_BEST_MOVE.applied(of_move[chess.Move.from_uci(mistake.judged.best)])
        found.append(_Probabilities(played, min(better, 1 - played)))
    return found


def _in_range(rating: int) -> int:
    return min(max(rating, RATINGS[0]), RATINGS[-1])


def _tactics(mistake: _Mistake) -> Tactics:
    board, judged = mistake.board, mistake.judged
    of_better = themes_of(board, chess.Move.from_uci(judged.best), mates=judged.best_score > MAX_CENTIPAWNS)
    of_played = themes_of(board, mistake.move) if of_better else []
    after = board.copy()
    after.push(mistake.move)
    reply = judged.reply and chess.Move.from_uci(judged.reply)
    allowed = themes_of(after, reply, mates=judged.after > MAX_CENTIPAWNS) if reply else []
    return Tactics(allowed, [theme for theme in of_better if theme not in of_played])


def _advice(move: ReviewedMove, of_one_person: bool) -> str:
    assert move.human_probability is not None and move.better_probability is not None and move.tactics
    plays, finds = _odds(move.human_probability), _odds(move.better_probability)
    if of_one_person:
        how_often = f"The personal model plays this {plays} times, and finds {move.better} {finds} times."
    else:
        how_often = f"{plays.capitalize()} players at {move.rating} play this, and {finds} find {move.better}."
    named = (("allows", move.tactics.allowed), ("misses", move.tactics.missed))
    faults = " and ".join(f"{verb} {WITH_ARTICLE[themes[0]]}" for verb, themes in named if themes)
    return f"{how_often} It {faults}." if faults else how_often


def _odds(probability: float) -> str:
    """
    >>> [_odds(each) for each in (0.001, 0.3, 0.72, 0.99)]
    ['fewer than 1 in 50', '1 in 3', '7 in 10', '9 in 10']
    """
    if probability < 1 / _RAREST_NAMED:
        return f"fewer than 1 in {_RAREST_NAMED}"
    return f"1 in {round(1 / probability)}" if probability < 0.55 else f"{min(round(10 * probability), 9)} in 10"
