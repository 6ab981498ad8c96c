"""An operator's commands on a state, which mean the same to a running service and to a stopped one.

A command that changes something does so by an event, so that recovery and a recording's replay agree with it.
The event bears the engine's own time, so it rings no alarm and brings no answer.
"""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field, JsonValue, TypeAdapter

from streamest.core.durations import SECOND
from streamest.core.errors import UserError
from streamest.core.settings import Strict
from streamest.engine.engine import Engine
from streamest.engine.messages import Drop, Event

Apply = Callable[[Event], object]


class ListKeys(Strict):
    verb: Literal["list"] = "list"

    def carry_out(self, engine: Engine, apply: Apply) -> JsonValue:
        return [
            {"key": key, "heard": engine.heard(key) / SECOND or None, "learned": {**learned}}
            for key in ("", *sorted(engine.keys))
            if (learned := engine.learned(key)) or key
        ]


class DropKeys(Strict):
    verb: Literal["drop"] = "drop"
    keys: list[str]

    def carry_out(self, engine: Engine, apply: Apply) -> JsonValue:
        if unknown := sorted({*self.keys} - {*engine.keys}):
            raise UserError(f"the state has no key {unknown[0]!r}, so nothing was dropped")
        for key in self.keys:
            apply(Drop(key, engine.now))
        return None


Command = Annotated[ListKeys | DropKeys, Field(discriminator="verb")]
COMMANDS = TypeAdapter[Command](Command)
