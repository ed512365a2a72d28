"""Reviewing many games: every move's chances, each side's mistakes, and the better moves."""

import contextlib
import dataclasses
import functools
import itertools
import time
from collections import Counter
from collections.abc import Iterator

import chess

from oneply.board.pgn import RawGame, UnusableGameError, replay
from oneply.core import defaults
from oneply.core.errors import OneplyError, log, require_positive
from oneply.core.progress import progress
from oneply.core.wording import list_reasons
from oneply.datasets.game_files import no_usable_games, read_games
from oneply.eval.game_review import ReviewedGame, mark_game
from oneply.eval.game_tree import format_tree, game_tree
from oneply.eval.judge import Judge, Judged, judging
from oneply.eval.resumption import remembered, resumable
from oneply.play.spec import AnyPlayer
from oneply.storage.files import content_suffix, require_new
from oneply.storage.places import Location, Locations, names_of, writing

MOST_GAMES = 100_000


@dataclasses.dataclass(frozen=True)
class Review:
    games: list[ReviewedGame]
    skipped: dict[str, int]  # Games, by the reason.
    seconds: float  # Without loading the player.
    player: dict[str, object]  # Whoever judged.
    second_opinion: str | None  # Stockfish's version and depth, if it judged in the player's place.


def review_games(
    games: Locations,
    player: AnyPlayer = "default",
    *,
    to: Location | None = None,
    depth: int = defaults.REVIEW_DEPTH,
    max_games: int | None = None,
) -> Review:
    """Judges every move of some games. If it is interrupted, the same call continues.

    Args:
        games: PGN files, folders, patterns or URLs.
        player: Who judges if Stockfish does not. A player with win probabilities, or its spec.
        to: A new PGN file for the games, with evaluations, marks and better moves added.
        depth: How deep Stockfish searches before it marks a move. With 0 the player judges.
        max_games: Only the first N games.

    Returns:
        The `games`, each with `white`, `black` and `moves`, and the count of those `skipped`.

    Example:
        print(oneply.review_games("games.pgn", to="reviewed.pgn").games[0].white.accuracy)
    """
    require_positive(MOST_GAMES, max_games=max_games)
    if to is not None:
        require_new(to)
        if not str(to).lower().endswith(content_suffix(str(to))):
            raise OneplyError(f"A review is written as plain PGN, so {to} would be misnamed. End the name with .pgn.")
    spellings, skipped, reviewed = dict[str, str](), Counter[str](), []
    raws = list(itertools.islice(read_games(games, spellings), max_games or MOST_GAMES + 1))
    if len(raws) > MOST_GAMES:
        raise OneplyError(f"There are over {MOST_GAMES:,} games. Split them up, or pass --max-games.")
    with contextlib.ExitStack() as stack:
        file = None if to is None else stack.enter_context(writing(to, replace=False))
        bar = stack.enter_context(progress("Reviewing", len(raws)))
        judge = stack.enter_context(judging(player, depth, lambda: bar.advance(0)))
        if judge.second_opinion and player != "default":
            log.warning("%s judges. For the verdicts of your player, add --depth 0.", judge.name)
        stack.enter_context(resumable("review", names_of(games), judge.name))
        started = time.perf_counter()
        for number, raw, final in _playable(raws, skipped):
            game = game_tree(raw, final, spellings)
            reviewed.append(mark_game(game, _judged(judge, final), judge, number))
            if file:
                file.write(format_tree(game).encode(errors="surrogateescape"))
            bar.update(number)
        if not reviewed:
            raise no_usable_games(skipped)
        if skipped:
            log.warning("Skipped %d of %d games (%s).", skipped.total(), len(raws), list_reasons(skipped))
        return Review(reviewed, dict(skipped), time.perf_counter() - started, judge.describe(), judge.second_opinion)


def _playable(raws: list[RawGame], skipped: Counter[str]) -> Iterator[tuple[int, RawGame, chess.Board]]:
    for number, raw in enumerate(raws, 1):
        try:
            played = replay(raw, lambda _: None, until_null_move=True)
            if not played.final.move_stack:
                raise UnusableGameError("no moves")
        except UnusableGameError as error:
            if not skipped[str(error)]:  # One example of each reason is enough to find the rest.
                log.warning("Game %d is skipped: %s.", number, error.detail)
            skipped[str(error)] += 1
            continue
        if played.plies_left_out:
            at = played.final.fullmove_number
            log.warning("Game %d has a null move at move %d, and is reviewed up to there.", number, at)
        yield number, raw, played.final


def _judged(judge: Judge, final: chess.Board) -> list[Judged]:
    task = [final.root().fen(), [move.uci() for move in final.move_stack]]
    stored = remembered([judge], task, functools.partial(judge.judge_game, final), save_now=True)
    return list(itertools.starmap(Judged, stored))
