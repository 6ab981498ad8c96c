"""Interval regression by maximum compatibility, after Shary.

Each layer rests on those below it.

    A stream     `regressor` lays out `samples`, bounds them over the `united` set, fits the `window`, and
                 gives `answers`. A `box` and a `cover` make that set linear; `blame` explains an empty one.
    One table    `fit` checks the input, and `solution` answers for it.
    The solver   `simplex` moves a `basis` to the constraints that `pricing` finds violated. A `probe` tests
                 the rows, and a `shortlist` spares it most of them.
    The data     A `program` makes its constraints from a `table` of `intervals`.
"""
