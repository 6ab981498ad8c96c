"""Getting the estimators compiled before the service subscribes.

With a cold cache, each method compiles in a process of its own and we load the result. That uses every core,
and keeps the compiler's memory out of the service.
"""

import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from numba.core.event import Listener, install_listener

from streamest.engine.config import Config
from streamest.engine.warmup import warm_up


class _NotCached(Exception):
    pass


class _RefuseToCompile(Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self._thread = threading.current_thread()

    def on_start(self, event: Any) -> None:
        # Another thread's code is the application's own, and with nowhere to cache, we must compile here.
        if threading.current_thread() is self._thread and event.data["dispatcher"].stats.cache_path:
            raise _NotCached

    def on_end(self, _: object) -> None:
        """numba requires it."""


def compile_estimators(config: Config) -> None:
    try:
        with install_listener("numba:compile", _RefuseToCompile()):
            warm_up(config)
    except _NotCached:
        kinds = {wiring.kind for wiring in config.estimators.values()}
        # A failure there is met again here, where it is reported.
        run = partial(
            subprocess.run, input=config.model_dump_json(exclude={"broker"}).encode(), capture_output=True
        )
        with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as waiters:
            waiters.map(run, [[sys.executable, "-m", __name__, kind] for kind in kinds])
        warm_up(config)


if __name__ == "__main__":
    gc.disable()  # it would take a tenth of the time, in a process about to end
    whole = Config.model_validate_json(sys.stdin.buffer.read())
    chosen = {name: wiring for name, wiring in whole.estimators.items() if wiring.kind == sys.argv[1]}
    warm_up(whole.model_copy(update={"estimators": chosen}))
