"""`model.after_move`: makes the move that is being scored, and describes the position that results.

No reply is made. There is a board for every move of every position, so all this works on `bitboards`. In order:

    make_move         the pieces after each move
    control           attacks, pins, checks and legal moves
    tactical_options  each side's safe moves, checks, forks and mates
    dangers           what each piece stands to lose, by static exchange evaluation
    checks, skewers   what the opponent's checks and sliders could win
    summary           all of that as the network's inputs
"""
