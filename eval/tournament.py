"""Round robins and gauntlets. Many games advance together, so that a network sees batches."""

import contextlib
import dataclasses
import itertools
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import chess

from oneply.core.errors import OneplyError, log, require_positive
from oneply.core.progress import progress
from oneply.engines.engine import EngineError
from oneply.eval.elo import WHITE_SCORES, EloReport, rate_file
from oneply.eval.openings import load_openings
from oneply.eval.referee import Adjudication, Ending, Referee, loss_for
from oneply.eval.sprt import EloScale, Sprt
from oneply.eval.tournament_file import GameKey, TournamentFile
from oneply.play.player import GameBoard, Player
from oneply.play.spec import AnyPlayer, playing
from oneply.storage.places import Location

MAX_GAMES = 1_000_000
_GAMES_BESIDE_AN_ENGINE = 64  # It moves in one game at a time, and a kill loses all that are in progress.
_REPEATS_TO_STOP = 16


@dataclasses.dataclass
class Game:
    round: str
    white: str
    black: str
    board: chess.Board

    @property
    def key(self) -> GameKey:
        return self.round, self.white, self.black

    @property
    def pair(self) -> tuple[str, ...]:
        return tuple(sorted((self.white, self.black)))

    @property
    def to_move(self) -> str:
        return self.white if self.board.turn == chess.WHITE else self.black


class _Repeats:
    """Notices a pair of players who only repeat their earlier games, once the openings are being reused.

    A repeated game is no new evidence, so it is not rated. Only playing shows whether a player varies its moves.
    """

    def __init__(self, openings: int) -> None:
        self._openings, self._in_a_row = openings, Counter[tuple[str, ...]]()
        self._have_varied: set[tuple[str, ...]] = set()

    @property
    def pairs(self) -> set[tuple[str, ...]]:
        """Those that were stopped, or that have played no new game from a reused opening."""
        return {
            pair for pair, count in self._in_a_row.items() if count >= _REPEATS_TO_STOP or pair not in self._have_varied
        }

    def reuses_opening(self, game: Game) -> bool:
        return int(game.round) > self._openings

    def note(self, game: Game, *, is_repeat: bool) -> None:
        """A pair that has reached the limit stays stopped, whatever its games in progress turn out to be."""
        if self.reuses_opening(game) and self._in_a_row[game.pair] < _REPEATS_TO_STOP:
            self._in_a_row[game.pair] = self._in_a_row[game.pair] + 1 if is_repeat else 0
            if not is_repeat:
                self._have_varied.add(game.pair)

    def while_new(self, games: Iterator[Game]) -> Iterator[Game]:
        """Without the games of the pairs that have been stopped."""
        return (game for game in games if self._in_a_row[game.pair] < _REPEATS_TO_STOP)


def play_tournament(
    players: Sequence[AnyPlayer],
    pgn: Location,
    *,
    games: int | None = None,
    gauntlet: bool = False,
    openings: Location | None = None,
    adjudication: Adjudication = "off",
    seed: int = 0,
    sprt: tuple[float, float] | None = None,
    sprt_scale: EloScale = "logistic",
) -> EloReport:
    """Plays a round robin or a gauntlet, and rates it. Calling it again continues.

    Args:
        players: Two or more players, models or specs.
        pgn: The file to which games are appended.
        games: For each pair. Each opening is played with both colours. With `sprt` it is the most to play, and by
            default two for each opening.
        gauntlet: Whether only the first player meets the others.
        openings: A PGN, EPD or Lichess TSV file, in place of the built-in 500.
        adjudication: "paper" ends a game once Stockfish sees it as decided.
        seed: For the order of the openings, and the moves of players that draw at random.
        sprt: `(elo0, elo1)` stops a match once it shows which of these the first player's lead is nearer to.
        sprt_scale: "normalized" takes those two for normalized Elo.

    Returns:
        What `rate_games` gives, with each player's settings, and the state of any `sprt`.

    Example:
        report = oneply.play_tournament(["default", "stockfish:depth=1"], "match.pgn", games=100)
        print(report.match.difference.elo)
    """
    require_positive(MAX_GAMES, games=games)
    if isinstance(players, str) or len(players) < 2:
        raise OneplyError("A tournament needs at least two players.")
    if not games and not sprt:
        raise OneplyError("Say how many games each pair plays with --games, or give --sprt.")
    if sprt and len(players) > 2:
        raise OneplyError("--sprt compares two players. Name the candidate, and then its baseline.")
    test = Sprt(*sprt, sprt_scale) if sprt else None
    book = load_openings(openings)
    games = games or 2 * len(book)
    return play_from(
        book, players, pgn, games=games, gauntlet=gauntlet, adjudication=adjudication, seed=seed, test=test
    )


def play_from(
    book: Sequence[chess.Board],
    players: Sequence[AnyPlayer],
    pgn: Location,
    *,
    games: int,
    gauntlet: bool,
    adjudication: Adjudication = "off",
    seed: int,
    test: Sprt | None = None,
) -> EloReport:
    """`play_tournament`, from openings that are already loaded. Games that `pgn` has are not played again."""
    book = list(book)
    random.Random(seed).shuffle(book)
    with contextlib.ExitStack() as stack:
        named = uniquely_named([stack.enter_context(playing(player)) for player in players])
        first, *others = named
        pairs = [(first, other) for other in others] if gauntlet else list(itertools.combinations(named, 2))
        descriptions = {name: player.describe() | {"name": name} for name, player in named.items()}
        # Only a tournament with these same settings may continue the file.
        settings = [list(map(identity, descriptions.values())), pairs, adjudication, [board.epd() for board in book]]
        referee = stack.enter_context(contextlib.closing(Referee(adjudication)))
        file = stack.enter_context(TournamentFile.claimed(pgn, settings))
        bar = stack.enter_context(progress("Games", games * len(pairs), done=len(file.finished)))

        repeats = _Repeats(len(book))
        unplayed = (game for game in _schedule(pairs, games, book, seed) if game.key not in file.finished)
        waiting = repeats.while_new(unplayed)
        results = _until_decided(test, named, waiting, referee, file) if test else play_games(named, waiting, referee)
        for game, ending in results:
            tags = tags_of(game, ending, descriptions)
            file.append(game.board, tags, even_if_repeated=not repeats.reuses_opening(game))
            repeats.note(game, is_repeat=game.key in file.repeats)
            bar.update(len(file.finished), f"LLR {test.llr:+.2f}" if test else "")
    for pair in sorted(repeats.pairs):
        log.warning("%s and %s only repeat their games once the openings run out. Give more with --openings.", *pair)
    report = rate_file(pgn, first=first)
    return dataclasses.replace(report, players=list(descriptions.values()), sprt=test, ran_out=bool(repeats.pairs))


def tags_of(game: Game, ending: Ending, descriptions: Mapping[str, Mapping[str, object]]) -> dict[str, str]:
    """A finished game's PGN tags."""
    tags = {"Round": game.round, "White": game.white, "Black": game.black, "Result": ending.result}
    tags |= {"Termination": ending.termination, "Reason": ending.reason}
    for side, name in (("White", game.white), ("Black", game.black)):
        if weights := descriptions[name].get("weights_sha256"):
            tags[f"{side}Weights"] = str(weights)
    return tags


def _until_decided(
    test: Sprt, players: dict[str, Player], waiting: Iterator[Game], referee: Referee, file: TournamentFile
) -> Iterator[tuple[Game, Ending]]:
    """Plays a match until the sequential test accepts a hypothesis, or the games run out.

    Games are yielded in the order in which they began. Short ones end first, and would bias the test if they counted
    first. The caller adds each to `file`, and the test reads its results from there, so it also counts the games of an
    earlier call. It takes them a round at a time: one opening, with both colours.
    """
    first, second = players
    in_starting_order, waiting = itertools.tee(waiting)
    in_ending_order = play_games(players, waiting, referee)
    not_yet_yielded: dict[GameKey, Ending] = {}
    round_number = 1
    while not test.accepted:
        both_colours = (str(round_number), first, second), (str(round_number), second, first)
        if all(key in file.finished for key in both_colours):
            if file.repeats.isdisjoint(both_colours):
                as_white, opponent_as_white = (WHITE_SCORES[file.finished[key]] for key in both_colours)
                test.add(as_white + 1 - opponent_as_white)
            round_number += 1
            continue
        game = next(in_starting_order, None)
        if game is None:
            return
        while game.key not in not_yet_yielded:
            ended, ending = next(in_ending_order)
            not_yet_yielded[ended.key] = ending
        yield game, not_yet_yielded.pop(game.key)


def identity(description: dict[str, object]) -> object:
    """What must be the same for a player to continue a tournament.

    The default options of a model or an engine are left out, since a release may add some. The options that the user
    set are part of the name.
    """
    if description.keys().isdisjoint(("weights_sha256", "engine")):
        return description
    return [description.get(key) for key in ("name", "weights_sha256", "engine", "rules")]


def uniquely_named(players: Sequence[Player]) -> dict[str, Player]:
    """A second player with the same name gets " #2" after it."""
    named, uses = {}, Counter[str]()
    for player in players:
        name = " ".join(player.name.split())
        uses[name] += 1
        named[name if uses[name] == 1 else f"{name} #{uses[name]}"] = player
    return named


def _schedule(pairs: Sequence[tuple[str, str]], games: int, book: Sequence[chess.Board], seed: int) -> Iterator[Game]:
    """A round is one opening, played by every pair with both colours."""
    for index, (number, pair) in enumerate(itertools.product(range(games), pairs)):
        opening = book[number // 2 % len(book)]
        game_seed = (seed % 2**64) * 2**64 + index  # No two games share one, in any two tournaments.
        yield new_game(number, pair, opening, game_seed)


def new_game(number: int, pair: tuple[str, str], start: chess.Board, seed: int) -> Game:
    """A pair's game of that number, from 0. The first player has White in the even ones."""
    opening, swapped = divmod(number, 2)
    board = GameBoard(start.root().fen())
    for move in start.move_stack:
        board.push(move)
    board.game = seed  # A player's random choices follow from this, and not from the other games in its batch.
    return Game(str(opening + 1), pair[swapped], pair[1 - swapped], board)


def play_games(players: dict[str, Player], waiting: Iterator[Game], referee: Referee) -> Iterator[tuple[Game, Ending]]:
    """Yields each game as it ends, and starts a waiting one in its place. A player moves in all its games at once."""
    sizes = [player.batch_size for player in players.values()]
    has_engine = min(sizes) == 1
    at_once = min(max(sizes), _GAMES_BESIDE_AN_ENGINE) if has_engine else max(sizes)
    running = list(itertools.islice(waiting, at_once))
    while running:
        for name, player in players.items():
            to_move = [game for game in running if game.to_move == name]
            for start in range(0, len(to_move), player.batch_size):
                batch = to_move[start : start + player.batch_size]
                endings = zip(batch, _advance(player, batch, referee), strict=True)
                ended = {id(game): (game, ending) for game, ending in endings if ending}
                running = [game for game in running if id(game) not in ended]
                yield from ended.values()
        running += itertools.islice(waiting, at_once - len(running))


def _advance(player: Player, games: Sequence[Game], referee: Referee) -> list[Ending | None]:
    """Makes one move in each game, and returns how it ended, or None. An engine that fails loses the game."""
    try:
        moves = player.play([game.board for game in games])
    except EngineError as error:
        log.warning("%s forfeits round %s: %s", player.name, games[0].round, error)
        return [Ending(loss_for(game.board.turn), "rules infraction", str(error)) for game in games]
    for game, move in zip(games, moves, strict=True):
        game.board.push(move)
    return [referee.ending(game.board) for game in games]
