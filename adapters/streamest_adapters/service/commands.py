"""Taking an operator's commands while the service runs."""

import asyncio
import logging
from typing import Any

from pydantic import ValidationError

from streamest.core.errors import UserError
from streamest_adapters.controls import COMMANDS, ListKeys
from streamest_adapters.service.runtime import Runtime
from streamest_adapters.store.mailbox import Mailbox

log = logging.getLogger("streamest")

_POLL_SECONDS = 0.25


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
                    await asyncio.to_thread(mailbox.answer, name, await _reply(runtime, text))
            except (OSError, UserError) as error:
                log.warning("a command could not be answered", extra={"cause": str(error)})
    finally:
        mailbox.close()


async def _reply(runtime: Runtime, text: bytes) -> dict[str, Any]:
    try:
        command = COMMANDS.validate_json(text)
        result = command.carry_out(runtime.engine, runtime.apply)
    except ValidationError:
        return {"error": "the service does not know this command; it may be of another release"}
    except UserError as error:
        return {"error": str(error)}
    if not isinstance(command, ListKeys):
        log.info("an operator's command was carried out", extra=command.model_dump())
        await runtime.journal.store()
        if runtime.journal.failure:
            return {"error": f"it was done, but a crash would undo it: storage is {runtime.journal.storage}"}
    return {"result": result}
