"""The shared form's fixed features: chess facts that are computed from the tokens, and not learned.

`inputs.compute_features` is the entry point, and `records` has what it returns.

    Where         What it describes                          Setting        Presets
    basic/        each square and move, as the board stands  always         all with shared attention
    threats/      what each side threatens                   threats        base, medium
    after_move/   the position after each move               after_move     base, medium, the -shared presets
    context.py    the ratings, the clock and the last moves  rated          human
    bare.py       only where the pieces stand                features=none  none

Stored models depend on every number that these compute, and on their order. So no feature may change, not even to
correct it, and the set is closed.
"""
