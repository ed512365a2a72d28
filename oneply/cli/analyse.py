"""`analyse`."""

import oneply
from oneply.cli.output import Json, PlayerSpec, plain, print_json, print_table
from oneply.cli.tactics import RuleFile
from oneply.core.errors import OneplyError
from oneply.core.wording import percent
from oneply.eval.analysis import figure_column
from oneply.eval.plots import require_new_picture
from oneply.storage.files import require_apart, require_new
from oneply.storage.places import writing


def analyse(
    *position: str,
    player: PlayerSpec = "default",
    game: int = 1,
    svg: str | None = None,
    plot: str | None = None,
    annotate: str | None = None,
    explain: bool = False,
    tactic_rules: RuleFile = None,
    json: Json = False,
) -> None:
    """Show the win probability of every legal move, or mark a game's mistakes.

    Args:
        position: A FEN with any moves after it, moves from the start, a PGN file, or startpos.
        game: Which game of a PGN file.
        svg: Draw the board, with arrows for the best moves, into this file.
        plot: Draw the best moves' distributions over the value bins into this file.
        annotate: Go through the whole game instead, and write it with its mistakes marked to this PGN file.
        explain: Name the tactics that each move fits.
    """
    text = " ".join(position) if position else "startpos"
    if annotate and (svg or plot or explain or tactic_rules):
        raise OneplyError("--annotate is for a whole game, and the other outputs for one position. Ask for them apart.")
    if annotate:
        _annotate(text, player, game, annotate, json)
        return
    require_apart(svg, plot)
    if svg:
        require_new(svg)
    if plot:
        require_new_picture(plot)
    analysis = oneply.analyse(text, player, game=game)
    tactics = oneply.explain_moves(analysis.board, rules=tactic_rules) if explain or tactic_rules else {}
    if plot:
        analysis.plot_distributions(plot)
    if svg:
        with writing(svg, replace=False) as file:
            file.write(analysis.svg().encode())
    if json:
        moves = [plain(move) | ({"tactics": tactics[move.uci]} if tactics else {}) for move in analysis.moves]
        print_json({"fen": analysis.board.fen(), "moves": moves, "player": analysis.player})
        return
    ranks = [f"{8 - index}  {rank}" for index, rank in enumerate(str(analysis.board).splitlines())]
    print(*ranks, "   a b c d e f g h", f"\n{'White' if analysis.board.turn else 'Black'} to move\n", sep="\n")
    title, figures = figure_column(analysis.moves)
    columns = {"Move": [m.san for m in analysis.moves], "UCI": [m.uci for m in analysis.moves], title: figures}
    if tactics:
        columns["Tactics"] = ["\n".join(map(str, tactics[move.uci])) or "none" for move in analysis.moves]
    print_table(list(columns), zip(*columns.values(), strict=True), text_columns=["Tactics"])


def _annotate(text: str, spec: str, game: int, to: str, json: bool) -> None:
    require_new(to)
    annotation = oneply.annotate_game(text, spec, game=game)
    with writing(to, replace=False) as file:
        file.write(annotation.pgn.encode(errors="surrogateescape"))
    if json:
        print_json(annotation)
        return
    rows = [
        (m.move, m.kind, percent(m.win_probability), m.better, percent(m.better_win_probability))
        for m in annotation.mistakes
    ]
    print_table(["Move", "", "Wins", "Better", "Wins"], rows)
