"""Fuzzy regression: interval parameters for nonlinear models, and lines through fuzzy numbers."""
