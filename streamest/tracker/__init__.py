"""Following a curve that has several y for one x."""
