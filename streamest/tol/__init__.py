"""Interval regression by maximum compatibility, after Shary.

Each layer rests on those below it.

    A stream     `regressor` lays out `samples`, fits the `window`, bounds them over the `united` set, and
                 turns each `outcome` into `answers`. A `box` and a `cover` make that set linear; `blame`
                 explains an empty one. The window holds on through a `standstill`, and has a `checkpoint`.
    One table    `fit` checks the input, and `solution` answers for it.
    The solver   `simplex` moves a `basis` to the constraints that `pricing` finds violated. A `probe` tests
                 the rows, and a `shortlist` spares it most of them.
    The data     A `program` makes its constraints from a `table` of `intervals`.
"""
