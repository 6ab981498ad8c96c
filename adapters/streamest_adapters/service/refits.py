"""Running the engine's refits off the event loop."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor

from streamest.core.durations import SECOND
from streamest.engine.engine import Engine
from streamest.engine.messages import Refit

_REST = 9  # times a threaded job's CPU time: a large fleet refits less often, and answers no slower


async def run_refits(
    engine: Engine, adopted: bool, finish: Callable[[Refit, bytes], Awaitable[None]]
) -> None:
    """One job at a time. Those that estimates depend on hold the GIL for long, so they get a process."""
    pause = min(0.25, *(wiring.refit_every / SECOND / 4 for wiring in engine.config.estimators.values()))
    worker: Executor | None = None
    try:
        while True:
            for refit in engine.refits(adopted):
                worker = worker or (_new_process() if adopted else ThreadPoolExecutor(1, "streamest-refit"))
                try:
                    summary, seconds = await asyncio.wrap_future(worker.submit(_work, refit))
                except Exception as error:  # one estimator's fault must not stop the others
                    engine.note_failure(refit, error)
                    worker = None if isinstance(error, BrokenExecutor) else worker
                else:
                    await finish(refit, summary)
                    await asyncio.sleep(0 if adopted else _REST * seconds)
            await asyncio.sleep(pause)
    finally:
        if worker:
            worker.shutdown(wait=False, cancel_futures=True)


def _work(refit: Refit) -> tuple[bytes, float]:
    start = time.thread_time()
    return refit.run(), time.thread_time() - start


def _new_process() -> Executor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _become_background)


def _become_background() -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(10)
    threading.Thread(target=end_with_parent, daemon=True).start()
