"""What every method stands on: its answers, verbs, settings and stored state, and how it is compiled."""
