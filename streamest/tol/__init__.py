"""Interval regression by maximum compatibility, after Shary.

`fit` and `regressor` are the public faces. Both rest on `simplex`, which solves a `program` over a `table`.
"""
