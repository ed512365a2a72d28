"""The fixed features as one function, from tokens to the arrays that the shared form embeds. It involves no weights."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Int

from oneply.model.features.after_move.summary import view_after_moves
from oneply.model.features.bare import BareView, view_bare_boards, view_bare_moves
from oneply.model.features.basic.moves import view_moves
from oneply.model.features.basic.squares import View, view_boards
from oneply.model.features.context import Context, view_context
from oneply.model.features.records import BoardFeatures, Features, FeatureSet, MoveFeatures
from oneply.model.features.threats.answers import view_answers
from oneply.model.features.threats.on_board import Threats, view_threats


class BoardAnalysis(NamedTuple):
    """All that is worked out once for a position. Its features and its moves' are read from this."""

    view: View | BareView
    threats: Threats | None = None
    context: Context | None = None


def compute_features(
    wanted: FeatureSet,
    boards: Int[Array, "batch 77"],
    actions: Int[Array, "batch moves"],
    context: Int[Array, "batch fields"] | None = None,
) -> Features:
    analysis = analyse_boards(wanted, boards, context)
    return Features(board_features(analysis), move_features(wanted, analysis, actions))


def analyse_boards(
    wanted: FeatureSet, boards: Int[Array, "batch 77"], context: Int[Array, "batch fields"] | None
) -> BoardAnalysis:
    boards = boards.astype(jnp.int32)
    if wanted.is_bare:
        return BoardAnalysis(view_bare_boards(boards, wanted.squares))
    view = view_boards(boards, wanted.squares)
    threats = view_threats(view) if wanted.threats else None
    return BoardAnalysis(view, threats, None if context is None else view_context(view, context))


def board_features(analysis: BoardAnalysis) -> BoardFeatures:
    view, threats, context = analysis
    return BoardFeatures(
        white_to_move=view.white_to_move,
        chosen=view.chosen,
        whole=view.board,
        squares=view.of_tokens(view.squares),
        threats=view.of_tokens(threats.squares) if threats else None,
        context=context.at(view.chosen) if context else None,
        relations=view.relations,
    )


def move_features(
    wanted: FeatureSet, analysis: BoardAnalysis, actions: Int[Array, "batch moves"]
) -> MoveFeatures | None:
    if not wanted.moves:
        return None
    (view, threats, context), actions = analysis, actions.astype(jnp.int32)
    if isinstance(view, BareView):
        bare = view_bare_moves(view, actions)
        return MoveFeatures(bare.origin, bare.target, bare.features)
    moves = view_moves(view, actions)
    after = view_after_moves(view, moves) if wanted.after_move else None
    return MoveFeatures(
        origin=moves.origin,
        target=moves.target,
        basic=moves.features,
        answers=view_answers(view, threats, moves) if threats else None,
        after_move=after.features if after else None,
        context=context.at(moves.origin, moves.target) if context else None,
        relations=moves.relations + (after.relations if after else ()),
    )
