"""Piecewise regression: a soft sensor that splits its inputs' space into sub-areas, each with its own model.

One sample goes `regressor` → `stepping` → `prediction` → `update`, all compiled, over the arrays of `model`.
The value is the `tree`'s, corrected by the `drift` filters and the `neighbours` as far as `scoring` finds
that they help. `outliers` weighs each sample, and `domain` says where the model applies. Between samples,
`adaptive` runs a `rebuild` in `slices`, on a `schedule`. With a memory, `dynamics` learns how late each input
acts. The paper's method is `nadaraya_watson`, with its `bandwidths`.
"""
