"""Taking an operator's commands while the service runs, and keeping the copies that they roll back to."""

import asyncio
import logging
import time
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from streamest.core.durations import SECOND
from streamest.core.errors import UserError
from streamest_adapters.controls import COMMANDS, BackUp, Export, ListKeys
from streamest_adapters.errors import PassingFault
from streamest_adapters.service.runtime import Runtime
from streamest_adapters.store.backups import keep_day
from streamest_adapters.store.mailbox import Mailbox

log = logging.getLogger("streamest")

_POLL_SECONDS, _DAY_POLL_SECONDS = 0.25, 10


async def take_commands(runtime: Runtime) -> None:
    mailbox = Mailbox(runtime.config.state_file)
    try:
        await asyncio.to_thread(mailbox.open)
    except OSError as error:
        log.warning("`streamest state` cannot reach this service", extra={"cause": str(error)})
        return
    try:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                for name, text in await asyncio.to_thread(list, mailbox.take()):
                    await asyncio.to_thread(
                        mailbox.answer, name, await _reply(runtime, text, mailbox.folder / f"{name}.db")
                    )
            except (OSError, UserError) as error:
                log.warning("a command could not be answered", extra={"cause": str(error)})
    finally:
        mailbox.close()


async def keep_days(runtime: Runtime) -> None:
    """Copy the state when a day ends in UTC, or has ended since the service last ran."""
    engine, most = runtime.engine, runtime.config.keep_days
    day = _day(engine.now / SECOND if engine.now > 0 else time.time())
    while most:
        if (today := _day(time.time())) > day:
            try:
                await runtime.journal.with_store(partial(keep_day, day=day, most=most))
            except (OSError, UserError, PassingFault) as error:
                log.warning("the day's copy of the state was not kept", extra={"cause": str(error)})
        day = today
        await asyncio.sleep(_DAY_POLL_SECONDS)


def _day(seconds: float) -> date:
    return datetime.fromtimestamp(seconds, UTC).date()


async def _reply(runtime: Runtime, text: bytes, spare_file: Path) -> dict[str, Any]:
    try:
        command = COMMANDS.validate_json(text)
        if isinstance(command, BackUp):
            await runtime.journal.with_store(lambda store: store.back_up(spare_file))
            if runtime.journal.failure:
                return {"error": f"a backup would lack the latest: storage is {runtime.journal.storage}"}
            return {"result": str(spare_file)}
        result = command.carry_out(runtime.engine, runtime.apply)
    except ValidationError:
        return {"error": "the service does not know this command; it may be of another release"}
    except (UserError, PassingFault) as error:
        return {"error": str(error)}
    if not isinstance(command, ListKeys | Export):
        log.info("an operator's command was carried out", extra=command.model_dump(exclude={"models"}))
        await runtime.journal.store()
        if runtime.journal.failure:
            return {"error": f"it was done, but a crash would undo it: storage is {runtime.journal.storage}"}
    return {"result": result}
