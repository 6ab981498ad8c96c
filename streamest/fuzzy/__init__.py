"""The fuzzy method."""
