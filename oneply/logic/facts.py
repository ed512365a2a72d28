"""A position as logic facts. `now` names the position itself, and a move such as `e2e4` the position after it."""

from collections.abc import Collection, Iterator

import chess

FACTS = {"move": 3, "captures": 2, "promotes": 2, "mates": 1}
FACTS |= {"piece": 4, "attacks": 3, "defends": 3, "controls": 3, "behind": 4}

_NAMES = chess.SQUARE_NAMES


def position_facts(board: chess.Board, wanted: Collection[str], only: chess.Move | None) -> Iterator[str]:
    """Leaves out what is dear to state and not `wanted`, and all other moves if there is an `only` one."""
    us = board.turn
    yield from _board_facts(board, "now", us, wanted)
    for move in [only] if only else list(board.legal_moves):
        name = move.uci()
        yield f"move({name},{_NAMES[move.from_square]},{_NAMES[move.to_square]})."
        if board.is_capture(move):
            passed = chess.square(chess.square_file(move.to_square), chess.square_rank(move.from_square))
            yield f"captures({name},{_NAMES[passed if board.is_en_passant(move) else move.to_square]})."
        if move.promotion:
            yield f"promotes({name},{chess.piece_name(move.promotion)})."
        board.push(move)
        if "mates" in wanted and board.is_checkmate():
            yield f"mates({name})."
        yield from _board_facts(board, name, us, wanted)
        board.pop()


def _board_facts(board: chess.Board, when: str, us: chess.Color, wanted: Collection[str]) -> Iterator[str]:
    sliders = board.bishops | board.rooks | board.queens if "behind" in wanted else 0
    for square, piece in board.piece_map().items():
        here, reach = f"{when},{_NAMES[square]}", board.attacks_mask(square)
        yield f"piece({here},{'us' if piece.color == us else 'them'},{chess.piece_name(piece.piece_type)})."
        own, other = board.occupied_co[piece.color], board.occupied_co[not piece.color]
        for relation, targets in (("attacks", other), ("defends", own), ("controls", ~board.occupied)):
            if relation in wanted:
                yield from (f"{relation}({here},{_NAMES[target]})." for target in chess.scan_forward(reach & targets))
        if sliders >> square & 1:
            for front in chess.scan_forward(reach & board.occupied):
                line = chess.ray(square, front) & board.occupied
                # Along a line, square numbers only rise or only fall.
                if beyond := line >> front + 1 << front + 1 if front > square else line & (1 << front) - 1:
                    back = chess.lsb(beyond) if front > square else chess.msb(beyond)
                    yield f"behind({here},{_NAMES[front]},{_NAMES[back]})."
