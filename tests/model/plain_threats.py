"""`model/features/threats`, one square at a time with python-chess. It is slow, and easy to check by eye."""

import functools
import math

import chess
import numpy as np

WORTH = {None: 0, chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9, chess.KING: 12}
KINDS = (chess.PAWN, chess.KNIGHT, chess.BISHOP, chess.ROOK, chess.QUEEN)
SLIDERS = KINDS[2:]
CHEAP_CAPTURE, CAPTURE = 0, 1  # Among a threat's six stakes.


@functools.cache
def reach(kind, colour, square):
    """What the piece attacks on an empty board."""
    board = chess.BaseBoard.empty()
    board.set_piece_at(square, chess.Piece(kind, colour))
    return frozenset(board.attacks(square))


def between(one, other):
    return list(chess.SquareSet(chess.between(one, other)))


def blockers(board, one, other):
    return [square for square in between(one, other) if board.piece_at(square)]


def slides_to(board, slider, square):
    """Whether the piece on `slider` moves along the line to `square`."""
    kind = board.piece_type_at(slider)
    return kind in SLIDERS and square in reach(kind, chess.WHITE, slider)


def has_slider_behind(board, colour, square, front):
    """Whether one of `colour`'s sliders attacks `square`, on a line that goes on to `front`."""
    return any(
        slides_to(board, each, front) and square in between(each, front) for each in board.attackers(colour, square)
    )


def strength(board, colour, square):
    """The attackers that are not pinned, and then the sliders that stand behind another slider."""
    free = [each for each in board.attackers(colour, square) if not board.is_pinned(colour, each)]
    reserves = 0
    for slider in chess.SquareSet(board.occupied_co[colour]):
        in_the_way = blockers(board, slider, square) if slides_to(board, slider, square) else []
        reserves += len(in_the_way) == 1 and slides_to(board, in_the_way[0], square)
    return len(free) + reserves if free else 0


def cheapest(board, colour, square, default):
    return min((WORTH[board.piece_type_at(each)] for each in board.attackers(colour, square)), default=default)


def worth_of(board, colour, square):
    """Of a piece that `colour` could lose."""
    can_be_lost = board.color_at(square) == colour and board.piece_type_at(square) != chess.KING
    return WORTH[board.piece_type_at(square)] if can_be_lost else 0


def pawn_pushes(board, colour):
    turned = board.copy(stack=False)
    turned.turn, turned.ep_square = colour, None
    moves = turned.generate_pseudo_legal_moves(from_mask=board.pawns)
    return {move.to_square for move in moves if not board.piece_at(move.to_square)}


class Threats:
    """What `colour` threatens."""

    def __init__(self, board, colour):
        self.board, self.colour, self.king = board, colour, board.king(not colour)
        self.attackers = [strength(board, colour, square) for square in chess.SQUARES]
        self.guards = [strength(board, not colour, square) for square in chess.SQUARES]
        self.victim = [worth_of(board, not colour, square) for square in chess.SQUARES]
        self.pushes = pawn_pushes(board, colour)
        self.open = {s for s in chess.SQUARES if board.color_at(s) != (not colour) and not board.attackers(colour, s)}
        self.near_king = reach(chess.KING, colour, self.king)
        self.live = np.array([self.stakes(square, without=0) for square in chess.SQUARES])
        self.held = np.maximum(np.array([self.stakes(square, without=1) for square in chess.SQUARES]) - self.live, 0)
        self.safe = [(kind, s) for kind in KINDS for s in chess.SQUARES if self.is_safe(kind, s, self.guards[s])]

    def sight(self, kind, square):
        return {each for each in reach(kind, self.colour, square) if not blockers(self.board, square, each)}

    def can_land(self, kind, square):
        attacks = any(self.board.piece_type_at(each) == kind for each in self.board.attackers(self.colour, square))
        if kind == chess.PAWN:
            return (attacks and self.victim[square] > 0) or square in self.pushes
        return attacks and self.board.color_at(square) != self.colour

    def support(self, kind, square):
        is_push = kind == chess.PAWN and square in self.pushes
        return self.attackers[square] if is_push else self.attackers[square] - 1

    def is_safe(self, kind, square, guards):
        if not self.can_land(kind, square):
            return False
        support = self.support(kind, square)
        takers = guards - (square in self.near_king and support > 0)
        holds = cheapest(self.board, not self.colour, square, 12) >= WORTH[kind] and support >= guards
        return takers <= 0 or self.victim[square] >= WORTH[kind] or holds

    def checks(self, kind, square):
        return self.king in self.sight(kind, square) and self.board.color_at(square) != self.colour

    def traps_king(self, kind, square):
        return self.near_king & self.open <= reach(kind, self.colour, square)

    def answers(self, square, *, is_supported):
        """The ways to take or block a piece that checks from `square`."""
        board, defender, line = self.board, not self.colour, between(self.king, square)
        blocks = sum(board.piece_type_at(piece) in KINDS[1:] for s in line for piece in board.attackers(defender, s))
        blocks -= len(line) * has_slider_behind(board, defender, square, self.king)
        return self.guards[square] - (square in self.near_king and is_supported) + blocks

    def would_mate(self, kind, square):
        if not self.checks(kind, square) or not self.traps_king(kind, square):
            return False
        return self.answers(square, is_supported=self.attackers[square] > 0) <= 0

    def prey(self, kind, square):
        victims = [(self.victim[each], self.guards[each]) for each in self.sight(kind, square) if self.victim[each]]
        return [worth for worth, guards in victims if not guards or worth > WORTH[kind]]

    def fork(self, kind, square):
        prey = self.prey(kind, square)
        if self.checks(kind, square):
            return sum(prey) + self.victim[square]
        return sum(prey) / 2 if len(prey) > 1 else 0

    def stakes(self, square, *, without):
        """With `without` fewer guards."""
        guards, victim = max(self.guards[square] - without, 0), self.victim[square]
        cheap_capture = capture = 0
        if self.attackers[square]:
            taker, retaker = (cheapest(self.board, each, square, 12) for each in (self.colour, not self.colour))
            cheap_capture = max(victim - taker, 0)
            exchange = victim - taker + (retaker if self.attackers[square] > guards else 0)
            capture = (min(max(exchange, 0), victim) if guards else victim) - cheap_capture
        mate = any(
            self.answers(square, is_supported=self.support(kind, square) > 0) <= without
            for kind in KINDS
            if self.can_land(kind, square) and self.checks(kind, square) and self.traps_king(kind, square)
        )
        safe = [kind for kind in KINDS if self.is_safe(kind, square, guards)]
        fork = max((self.fork(kind, square) for kind in safe), default=0)
        check = any(self.checks(kind, square) for kind in safe)
        promotion = chess.PAWN in safe and chess.square_rank(square) == (7 if self.colour else 0)
        return [cheap_capture / 4, capture / 4, 2 * mate, fork / 4, check, 2 * promotion]

    @functools.cache  # noqa: B019
    def blocks(self, square):
        """As `SIDE_THREATS` names them."""
        attacked = list(self.board.attacks(square)) if self.board.color_at(square) == self.colour else []
        attacking = [(kind, each) for kind, each in self.safe if square in self.sight(kind, each)]
        with_check = {kind for kind, each in attacking if self.checks(kind, each)}
        with_piece = {kind for kind, each in attacking if self.prey(kind, each)}
        screened = [
            (kind, each)
            for kind, each in self.safe
            if self.king in reach(kind, self.colour, each)
            and len(blockers(self.board, each, self.king)) == 1
            and square in between(each, self.king)
        ]
        return {
            "live": self.live[square],
            "held": self.held[square],
            "source": self.live[attacked].sum(axis=0),
            "forked_with_king": [kind in with_check for kind in KINDS],
            "forked_with_piece": [kind in with_piece for kind in KINDS],
            "chased": [kind in dict(attacking) for kind in KINDS],
            "shelter": [len({s for _, s in screened}), len({s for kind, s in screened if self.traps_king(kind, s)})],
            "flights": [len(self.open & reach(chess.KING, self.colour, square)) / 3],
        }


def square_features(ours, theirs, square):
    return np.concatenate([block for side in (ours, theirs) for block in side.blocks(square).values()])


def answer_blocks(board, move, ours, theirs):
    """As `ANSWERS` names them."""
    us, origin, target = board.turn, move.from_square, move.to_square
    kind = move.promotion or board.piece_type_at(origin)
    moved = board.copy(stack=False)
    moved.remove_piece_at(origin)
    moved.set_piece_at(target, chess.Piece(kind, us))
    attacked_before, attacked_after = set(board.attacks(origin)), set(moved.attacks(target))
    newly_attacked, abandoned = attacked_after - attacked_before, attacked_before - attacked_after

    def behind(square):
        """The squares that it keeps from one of their sliders."""
        in_sight = (each for each in chess.SQUARES if not blockers(board, square, each))
        return {each for each in in_sight if has_slider_behind(board, not us, square, each)}

    def total(stakes, squares):
        return stakes[sorted(squares)].sum(axis=0)

    met = {origin, target} | (set(board.attacks(target)) if board.piece_at(target) else behind(target))
    standing = set(chess.SQUARES) - met
    ignored = total(theirs.live, standing - newly_attacked)
    guarded = total(theirs.live, standing & newly_attacked)
    let_loose = total(theirs.held, standing & abandoned)

    opened = [each for each in behind(origin) if each != target and target not in between(origin, each)]
    exposed = [
        sum(worth_of(board, us, each) for each in opened if not board.attackers(us, each)) / 4,
        sum(max(worth_of(board, us, each) - 3, 0) for each in opened) / 4,
        sum(any(theirs.would_mate(slider, each) for slider in SLIDERS) for each in opened),
        sum(each in theirs.near_king for each in opened),
        sum(each in theirs.near_king and len(board.attackers(us, each)) == 1 for each in opened),
    ]
    their_pieces = {
        each: WORTH[board.piece_type_at(each)] for each in attacked_after if board.color_at(each) == (not us)
    }
    prey = [worth for each, worth in their_pieces.items() if worth > WORTH[kind] or not board.attackers(not us, each)]
    retreats = sum(_is_refuge(board, each, kind) for each in attacked_after)
    at_risk = 4 * ((ignored + guarded)[CHEAP_CAPTURE] + (ignored + let_loose)[CAPTURE] + exposed[0])
    balance = WORTH[board.piece_type_at(target)] - at_risk
    return {
        "origin": square_features(ours, theirs, origin),
        "target": square_features(ours, theirs, target),
        "ignored": np.minimum(ignored, 3),
        "guarded": np.minimum(guarded, 3),
        "let_loose": np.minimum(let_loose, 3),
        "exposed": exposed,
        "kept": np.minimum(total(ours.live, set(chess.SQUARES) - abandoned), 3),
        "reinforced": np.minimum(total(ours.held, newly_attacked), 3),
        "targets": [sum(prey) / 8, len(prey) > 1, sum(worth > 1 for worth in prey) > 1],
        "threatens_mate": [2 * (kind != chess.KING and any(ours.would_mate(kind, each) for each in attacked_after))],
        "open_to": _open_to(theirs.blocks(target), kind, is_loose=len(board.attackers(us, target)) <= 1),
        "retreats": [kind != chess.PAWN and retreats < most for most in (1, 2, 4)],
        "material_at_risk": [
            *(at_risk > pawns for pawns in (0.5, 1.5, 2.5, 4.5, 7.5)),
            min(max(balance, -9), 9) / 4,
            math.tanh(balance / 2),
        ],
    }


def _is_refuge(board, square, kind):
    us = board.turn
    guards, attackers = (len(board.attackers(colour, square)) for colour in (us, not us))
    is_held = not attackers or (guards > attackers and cheapest(board, not us, square, 24) >= WORTH[kind])
    return board.color_at(square) != us and is_held


def _open_to(their_threats, kind, *, is_loose):
    is_cheaper = np.array([WORTH[each] < WORTH[kind] for each in KINDS])
    ways = [
        ("forked_with_king", is_cheaper | is_loose),
        ("forked_with_piece", is_cheaper | is_loose),
        ("forked_with_piece", is_cheaper),
        ("chased", is_cheaper),
    ]
    return [any(their_threats[name] & hurts) * math.sqrt(WORTH[kind]) / 2 for name, hurts in ways]
