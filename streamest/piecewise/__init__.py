"""Piecewise regression: a soft sensor that splits its inputs' space into sub-areas, each with its own model.

One sample goes `regressor` → `stepping` → `answering` → `learning`, all compiled, over the arrays of `model`.
Between samples, `adaptive` does the chores: the tree's `upkeep`, and a `rebuild` in `slices` on a `schedule`.
The paper's method is `nadaraya_watson`, with its `bandwidths`.
"""
