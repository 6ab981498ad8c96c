"""The engine: messages and times in, estimates out, with no I/O."""
