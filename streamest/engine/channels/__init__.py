"""From the readings of several sensors to an estimator's aligned rows, and on to its answers."""
