"""Where commands write: results to standard output, progress and messages to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

# Markup is off because topics, column names and reasons are users' text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float, float], None]]:
    """A bar on a terminal, which pulses until it is told the work done and the work in all."""
    from rich.progress import Progress

    with Progress(console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
