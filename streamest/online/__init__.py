"""Textbook parts of online estimation, each written once for all the methods."""
