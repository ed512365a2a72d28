"""Reviewing many games: every move's chances, each side's mistakes, and the better moves."""

import contextlib
import dataclasses
import functools
import itertools
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import chess

from oneply.board.context import RATINGS
from oneply.board.pgn import RawGame, UnusableGameError, replay
from oneply.core import defaults
from oneply.core.errors import OneplyError, log, require_positive
from oneply.core.progress import progress
from oneply.core.wording import list_reasons
from oneply.datasets.account import only_regular, spelt_name
from oneply.datasets.game_files import no_usable_games, read_games
from oneply.eval.coach import Coach
from oneply.eval.game_review import ReviewedGame, mark_game
from oneply.eval.game_tree import format_tree, game_tree
from oneply.eval.judge import Judge, Judged, judging
from oneply.eval.mistake_puzzles import puzzles_of
from oneply.eval.practice import Practice, rank_mistakes
from oneply.eval.resumption import remembered, resumable
from oneply.play.spec import AnyPlayer
from oneply.storage.files import content_suffix, require_apart, require_new
from oneply.storage.places import Location, Locations, names_of, writing

MOST_GAMES = 100_000


@dataclasses.dataclass(frozen=True)
class Review:
    games: list[ReviewedGame]
    skipped: dict[str, int]  # Games, by the reason.
    seconds: float  # Without loading the player.
    player: dict[str, object]  # Whoever judged.
    second_opinion: str | None  # Stockfish's version and depth, if it judged in the player's place.
    practice: Practice | None  # None unless the games are one player's.
    puzzles: int | None  # How many were written, if any were asked for.


def review_games(
    games: Locations,
    player: AnyPlayer = "default",
    *,
    to: Location | None = None,
    depth: int = defaults.REVIEW_DEPTH,
    max_games: int | None = None,
    name: str | None = None,
    elo: int | None = None,
    human: Location = "human",
    puzzles: Location | None = None,
) -> Review:
    """Judges every move of some games, and explains the mistakes. If it is interrupted, the same call continues.

    Args:
        games: PGN files, folders, patterns or URLs.
        player: Who judges if Stockfish does not. A player with win probabilities, or its spec.
        to: A new PGN file for the games, with evaluations, marks and better moves added.
        depth: How deep Stockfish searches before it marks a move. With 0 the player judges.
        max_games: Only the first N games.
        name: The player to coach, as the games spell it. By default the one who plays in them all.
        elo: The rating of the people to compare with, in place of the games' own.
        human: The model that says how often people play a move, such as one from `personalise`.
        puzzles: A new PGN file for that player's mistakes that had one clear answer.

    Returns:
        The `games`, each with `white`, `black` and `moves`; the count of those `skipped`; and the `practice`.

    Example:
        print(oneply.review_games("games.pgn", to="reviewed.pgn").games[0].white.accuracy)
    """
    require_positive(MOST_GAMES, max_games=max_games)
    if elo is not None and elo not in RATINGS:
        raise OneplyError(f"--elo must be from {RATINGS[0]} to {RATINGS[-1]}, not {elo}.")
    require_apart(to, puzzles)
    for output in filter(None, (to, puzzles)):
        _require_new_pgn(output)
    spellings, skipped, explained = dict[str, str](), Counter[str](), []
    raws = list(itertools.islice(read_games(games, spellings), max_games or MOST_GAMES + 1))
    if len(raws) > MOST_GAMES:
        raise OneplyError(f"There are over {MOST_GAMES:,} games. Split them up, or pass --max-games.")
    if puzzles and content_suffix(str(puzzles)) != ".pgn":
        raise OneplyError(f"Puzzles are written as PGN, so {puzzles} would be misnamed. End the name with .pgn.")
    name = spelt_name(raws, name) if name else only_regular(raws)
    with contextlib.ExitStack() as stack:
        bar = stack.enter_context(progress("Reviewing", len(raws)))
        judge = stack.enter_context(judging(player, depth, lambda: bar.advance(0)))
        if judge.second_opinion and player != "default":
            log.warning("%s judges. For the verdicts of your player, add --depth 0.", judge.name)
        # The coach loads, and explains each game, while the judge works on the next.
        coaching = stack.enter_context(ThreadPoolExecutor(1))
        coach = coaching.submit(Coach.load, human, elo)
        stack.enter_context(resumable("review", names_of(games), judge.name))
        file = None if to is None else stack.enter_context(writing(to, replace=False))
        started = time.perf_counter()
        for number, raw, final in _playable(raws, skipped):
            game, judged = game_tree(raw, final, spellings), _judged(judge, final)
            marked = mark_game(game, judged, judge, number)
            explained.append(coaching.submit(coach.result().explain, marked, raw, final, judged))
            if file:
                file.write(format_tree(game).encode(errors="surrogateescape"))
            bar.update(number)
        reviewed = [each.result() for each in explained]
        if not reviewed:
            raise no_usable_games(skipped)
        if skipped:
            log.warning("Skipped %d of %d games (%s).", skipped.total(), len(raws), list_reasons(skipped))
        written = None if puzzles is None else _write_puzzles(puzzles, puzzles_of(name, reviewed, judge))
        return Review(
            games=reviewed,
            skipped=dict(skipped),
            seconds=time.perf_counter() - started,
            player=judge.describe(),
            second_opinion=judge.second_opinion,
            practice=rank_mistakes(name, reviewed) if name else None,
            puzzles=written,
        )


def _require_new_pgn(output: Location) -> None:
    require_new(output)
    if not str(output).lower().endswith(content_suffix(str(output))):
        raise OneplyError(f"A review is written as plain PGN, so {output} would be misnamed. End the name with .pgn.")


def _write_puzzles(to: Location, puzzles: list[str]) -> int:
    if not puzzles:
        log.warning("No mistake had one clear answer, so %s was not written.", to)
        return 0
    with writing(to, replace=False) as file:
        file.write("".join(puzzles).encode())
    return len(puzzles)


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
