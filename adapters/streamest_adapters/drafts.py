"""Writing a result so that a failure, such as a full disk, leaves what was there before."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamest.core.errors import UserError


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A file beside `path`, which takes its place only if the `with` block succeeds."""
    if path.exists() and not path.is_file():  # a pipe or a device must be written to, never replaced
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        yield draft
        with writing(path):
            draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None


def write_text(path: Path, text: str) -> None:
    with drafted(path) as draft, writing(path):
        draft.write_text(text, "utf-8", "replace")
