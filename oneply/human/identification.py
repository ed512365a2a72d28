"""Which of several personal models best explains some games."""

import contextlib
import dataclasses
import functools
from collections import Counter
from collections.abc import Sequence

import chess
import numpy as np
from jaxtyping import Float

from oneply.board.context import CLOCK, OPPONENT_RATING, PACE, RATING, UNKNOWN
from oneply.board.pgn import RawGame, UnusableGameError, count_unplayed
from oneply.core.errors import OneplyError, log
from oneply.core.progress import progress
from oneply.datasets.account import load_games, only_regular, own_games
from oneply.datasets.game_files import no_usable_games
from oneply.datasets.positions import Positions
from oneply.eval.guesses import guess_moves
from oneply.eval.mistakes import INACCURACY, judge_move
from oneply.eval.resumption import remembered, resumable
from oneply.human.played_moves import HumanGame, read_human_game
from oneply.model.loading import load_model
from oneply.model.model import Model
from oneply.play.player import Player
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.places import Location, Locations

_JUDGE = "stockfish:depth=8"
ENOUGH_GAMES = 30
_HIDDEN_RATINGS = (1, 1)


@dataclasses.dataclass(frozen=True)
class Candidate:
    model: str
    name: str  # Of the person whose games made it.
    evidence: float  # In bits, against the best candidate: 0 for that one, and below 0 for the others.
    games_won: int  # The games that it explains best.


@dataclasses.dataclass(frozen=True)
class Identification:
    candidates: list[Candidate]  # Best first.
    games: int
    moves: int
    skipped: dict[str, int]


def identify_player(
    games: Locations,
    models: Sequence[Location],
    *,
    name: str | None = None,
    from_ply: int = 0,
    mistakes: bool = False,
    judge: AnyPlayer | None = None,
) -> Identification:
    """Ranks personal models by the probability that they give to the moves of some games. It uses no rating or clock.

    Args:
        games: PGN files, folders or patterns.
        models: Two or more files from `personalise`.
        name: Tells which side to look at. By default it is the name in nine games out of ten, or else either side.
        from_ply: Leave out the moves before this ply.
        mistakes: Use only the moves that `judge` finds to be mistakes.
        judge: A player or its spec. By default Stockfish.

    Returns:
        The `candidates`, likeliest first, and how many games and moves were used.

    Example:
        print(oneply.identify_player("unknown.pgn", ["a.oneply", "b.oneply"]).candidates[0].name)
    """
    if len(set(map(str, models))) < 2:
        raise OneplyError("Give at least two personal models to choose between.")
    if judge and not mistakes:
        raise OneplyError("The judge only finds mistakes. Add --mistakes, or leave out --judge.")
    loaded, raw, skipped = list(map(_personal_model, models)), load_games(games), Counter[str]()
    sided = own_games(raw, name, skipped)[1] if name or only_regular(raw) else [(game, None) for game in raw]
    rows, moves = [], 0
    with (
        playing(judge or _JUDGE) if mistakes else contextlib.nullcontext() as judging,
        resumable("identify", games, models),
        progress("Comparing games", len(sided)) as bar,
    ):
        weights, judges = [model.sha256 for model in loaded], [judging] if judging else []
        for game, side in sided:
            try:
                weigh = functools.partial(_weigh, loaded, game, side, from_ply, judging)
                evidence, counted, unplayed = remembered(judges, [weights, game, side, from_ply], weigh)
                rows.append(evidence)
                moves += counted
                skipped += count_unplayed(unplayed)
            except UnusableGameError as reason:
                skipped[str(reason)] += 1
            bar.advance()
    if not rows:
        raise no_usable_games(skipped, "Give whole games in PGN.")
    if len(rows) < ENOUGH_GAMES:
        log.warning("%d games are few to tell by. About %d are needed.", len(rows), ENOUGH_GAMES)
    totals, wins = np.sum(rows, axis=0) / np.log(2), np.bincount(np.argmax(rows, axis=1), minlength=len(models))
    candidates = [
        Candidate(str(source), str(model.provenance.get("person", "?")), float(total - totals.max()), int(won))
        for source, model, total, won in zip(models, loaded, totals, wins, strict=True)
    ]
    return Identification(sorted(candidates, key=lambda each: -each.evidence), len(rows), moves, dict(skipped))


def _personal_model(source: Location) -> Model:
    model = load_model(source)
    if "rating" not in model.provenance:
        raise OneplyError(f"{source} is not a personal model. `oneply human personalise` makes one.")
    return model


def _weigh(
    models: Sequence[Model], raw: RawGame, side: chess.Color | None, from_ply: int, judge: Player | None
) -> tuple[list[float], int, int]:
    game = read_human_game(raw, _HIDDEN_RATINGS)
    wanted = _wanted_moves(game, side, from_ply, judge)
    by_move = move_evidence(models, game.positions.take(wanted))
    return game_evidence(by_move, game.plies[wanted], side).tolist(), len(wanted), game.plies_left_out


def _wanted_moves(game: HumanGame, side: chess.Color | None, from_ply: int, judge: Player | None) -> np.ndarray:
    wanted = (game.plies >= from_ply) & (side is None or game.moves_by(side))
    if judge:
        board = game.final.root()
        for index, move in enumerate(game.final.move_stack):
            wanted[index] = wanted[index] and judge_move(judge, board, move).loss >= INACCURACY.loss
            board.push(move)
    if not wanted.any():
        raise UnusableGameError("no move to compare")
    return np.flatnonzero(wanted)


def move_evidence(models: Sequence[Model], positions: Positions) -> Float[np.ndarray, "models moves"]:
    """The log of each model's probability for each move, over the models' mean. Each plays at its own rating."""
    assert positions.context is not None
    context, logs = positions.context.copy(), []
    context[:, [CLOCK, PACE]] = UNKNOWN  # Or else the way that games were exported could tell on their player.
    for model in models:
        context[:, [RATING, OPPONENT_RATING]] = int(str(model.provenance["rating"]))
        logs.append(guess_moves(model, dataclasses.replace(positions, context=context)).log_probabilities)
    return np.array(logs) - np.logaddexp.reduce(logs) + np.log(len(models))


def game_evidence(by_move: np.ndarray, plies: np.ndarray, side: chess.Color | None) -> Float[np.ndarray, " models"]:
    """Where the side is not known, either may be the person's, and the models' mean stands for the other."""
    sides = [each for each in chess.COLORS if side in (None, each)]
    return np.logaddexp.reduce([by_move[:, plies % 2 != each].sum(axis=1) for each in sides])
