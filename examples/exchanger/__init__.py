"""A heat exchanger, from a sound reference to a named fault."""
