"""Piecewise regression: a soft sensor that splits its inputs' space into sub-areas, each with its own model.

One sample goes `regressor` → `stepping` → `answering` → `learning`, all compiled, over the arrays of `model`.
Between samples, `adaptive` does the chores, the longest of which is a `rebuild`.
The paper's method is `nadaraya_watson`, with its `bandwidths`.
"""
