"""Where commands write: results to standard output, progress and messages to standard error."""

from rich.console import Console

# Markup is off because topics, column names and reasons are users' text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
