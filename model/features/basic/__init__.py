"""The features that every shared preset has, from 64 x 64 tables of which square sees which. No move is made.

`lines` finds the attacks, `marks` what is notable on each square, and `squares` and `moves` assemble the inputs.
"""
