"""`tactics explain`, `measure` and `learn`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import oneply
from oneply.cli.output import Json, PlayerSpec, plain, print_json, print_table, report, say
from oneply.core import defaults
from oneply.core.wording import percent
from oneply.eval.position_text import read_move, read_position

if TYPE_CHECKING:
    from oneply.tactics.measurement import TacticScore

RuleFile = Annotated[str | None, Parameter(help="A file of rules, in place of the seven classic tactics.")]


def explain(
    *position: str, move: str | None = None, player: PlayerSpec = "default", rules: RuleFile = None, json: Json = False
) -> None:
    """Name the tactics that a move fits, and the pieces involved.

    Args:
        position: A FEN with any moves after it, moves from the start, a PGN file, or startpos.
        move: In SAN or UCI. By default the player's first choice.
    """
    board = read_position(" ".join(position) if position else "startpos")
    explained = oneply.explain_moves(board, rules=rules)
    chosen = read_move(board, move or oneply.analyse(board, player).moves[0].uci)
    tactics = explained[chosen.uci()]
    if json:
        print_json({"fen": board.fen(), "uci": chosen.uci(), "san": board.san(chosen), "tactics": tactics})
    else:
        say(f"{board.san(chosen)} fits{':' if tactics else ' none of the rules.'}", *tactics, sep="\n  ")


def measure(
    *games: str,
    player: PlayerSpec = "default",
    rules: RuleFile = None,
    positions: int = defaults.TACTICS_MEASURED_POSITIONS,
    max_games: int | None = None,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Score rules by their coverage, and by their divergence from a player.

    Args:
        games: PGN files, folders or patterns.
        positions: How many of the games' positions to draw.
        max_games: Stop after this many accepted games.
        seed: For that draw, and for the random baseline.
    """
    result = oneply.measure_tactics(player, games, rules=rules, positions=positions, max_games=max_games, seed=seed)
    if json:
        print_json(result)
        return
    _print_scores(result.tactics)
    report(plain(result), as_json=False, hide=["tactics", "player"])


def learn(
    *source: str,
    to: str | None = None,
    player: str | None = None,
    max_rules: int = defaults.TACTICS_RULES,
    length: int = defaults.TACTICS_LENGTH,
    coverage: float = defaults.TACTICS_COVERAGE,
    positions: int = defaults.TACTICS_TRAINING_POSITIONS,
    max_games: int | None = None,
    json: Json = False,
) -> None:
    """Learn short rules whose moves give away little.

    Args:
        source: A dataset; or PGN files, folders or patterns.
        to: Write the rules to this file, by convention NAME.lp.
        player: Whose values to learn from. By default a dataset's labels, and the shipped model for games.
        max_rules: The most rules.
        length: The most conditions in one.
        coverage: The share of positions that they must match together.
        positions: To learn from. Half as many again are held out.
        max_games: Stop after this many accepted games.
    """
    result = oneply.learn_tactics(
        source,
        to,
        player=player,
        max_rules=max_rules,
        length=length,
        coverage=coverage,
        positions=positions,
        max_games=max_games,
    )
    if json:
        print_json(result)
        return
    for rule in result.rules:
        say(f"% {rule.english}\n% For example {rule.example_move} in {rule.example_fen}\n{rule.logic}\n")
    _print_scores([*(rule.held_out for rule in result.rules), result.together])
    report(plain(result), as_json=False, hide=["rules", "together"])


def _print_scores(scores: "Sequence[TacticScore]") -> None:
    print_table(
        ["Tactic", "Coverage", "Divergence", "In centipawns", "Normalised", "Random, same positions"],
        [
            (
                s.name,
                percent(s.coverage),
                s.divergence,
                s.centipawn_divergence,
                s.normalised_divergence,
                s.random_divergence,
            )
            for s in scores
        ],
    )
    print()
