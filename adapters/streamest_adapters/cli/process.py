"""Running a command that lasts until it is told to stop."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any

# Windows stops a service or a process group with Ctrl+Break.
_STOPS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGBREAK")]


def run_until_signal(job: Coroutine[Any, Any, object]) -> None:
    """A signal cancels the job, once, so that a second signal cannot cut its clean-up short."""

    async def main() -> None:
        task, loop = asyncio.create_task(job), asyncio.get_running_loop()

        def stop(*_: object) -> None:
            loop.call_soon_threadsafe(lambda: task.cancelling() or task.cancel())

        handlers = {number: signal.signal(number, stop) for number in _STOPS}
        try:
            await task
        except asyncio.CancelledError:
            if not task.cancelling():  # nobody asked for this end, so it is no success
                raise
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    # aiomqtt cannot run on the loop that Windows has by default.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.run(main())
