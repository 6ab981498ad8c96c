"""The tracker method."""
