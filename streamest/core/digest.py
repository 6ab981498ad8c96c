"""A fingerprint of a method's source, for which its compiled code and its checkpoints are valid."""

import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

# All of the core that a kernel or a checkpoint depends on.
_CORE = ("compiled.py", "numba_internals.py", "reasons.py", "state.py")


@cache
def source_digest(package: str) -> str:
    """Of a package's Python files, and of the shared parts that it may build on."""
    core = [files("streamest.core").joinpath(name).read_bytes() for name in _CORE]
    sources = sorted([*core, *_sources(files("streamest.online")), *_sources(files(package))])
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


def _sources(folder: Traversable) -> Iterator[bytes]:
    for item in folder.iterdir():
        if item.name.endswith(".py"):
            yield item.read_bytes()
        elif item.name != "__pycache__" and item.is_dir():
            yield from _sources(item)
