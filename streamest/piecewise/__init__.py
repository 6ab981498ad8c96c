"""The piecewise method."""
