"""A plant and a controller of your own, under test."""
