"""`model.threats`: what each side threatens (`on_board`), and how a move stands to that (`answers`).

They are estimates from the attacks of `basic`, and no move is made. tests/model/plain_threats.py computes the same
numbers one square at a time, and is the easier place to learn what each means.
"""
