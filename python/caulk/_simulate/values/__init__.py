"""Gives a simulated GPU the values that a program's sizes and branches depend on.

No kernel runs, so integer, boolean and small floating tensors have `mirrors` on the host, and the
`hook` has the `evaluator` repeat each operator on those. Where an input has none, the result is one
of the `guesses`. `reads` hands values back to the program, and notes the lines that got a guess.
"""
