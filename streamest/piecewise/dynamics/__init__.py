"""Learning how late each input acts, by kernel-based system identification (Pillonetto and others, 2014).

`history` averages each input over stretches of its past. A Gaussian `process` on those means has a
`covariance` whose parameters are found by `identification`. Its `responses` filter the inputs for the tree,
and explain it.
"""
