"""Running a command that lasts until it is told to stop."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any


def run_until_signal(job: Coroutine[Any, Any, object]) -> None:
    """SIGINT and SIGTERM cancel the job, once, so that a second signal cannot cut its clean-up short."""

    async def main() -> None:
        task, loop = asyncio.create_task(job), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(main())
