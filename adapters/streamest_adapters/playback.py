"""A table's rows, published as the config's sources would have sent them."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from streamest.core.errors import UserError
from streamest.engine.config import Config, Signal
from streamest.engine.topics import is_key
from streamest_adapters.mqtt.transport import Transport
from streamest_adapters.pacing import Pace
from streamest_adapters.replay.columns import Columns
from streamest_sim.faults import Packet
from streamest_sim.sender import Sender


async def play_table(transport: Transport, config: Config, columns: Columns, speed: float) -> int:
    """Times keep their intervals, and start from now. Gives the number of messages."""
    pace, sent = Pace(speed), 0
    for elapsed, topic, payload in _messages(config, columns, pace.start):
        await pace.wait_until(pace.start + elapsed)
        await transport.deliver(topic, payload)
        sent += 1
    return sent


def _messages(config: Config, columns: Columns, start: int) -> Iterator[tuple[int, str, bytes]]:
    plant: dict[str, Any] = {}

    @cache
    def sender(name: str, key: str | None) -> Sender:
        source = config.sources[name]
        if source.keyed and not is_key(key or ""):
            raise UserError(f"{key or ''!r} cannot be a key")
        # The cells are raw readings already.
        raw = {
            name: Signal(path=signal.path, quality=signal.quality) for name, signal in source.signals.items()
        }
        return Sender(source.model_copy(update={"signals": raw}), key or "", plant)

    names = sorted(columns.config.sources, key=config.makes_steps)
    qualities = {name: source.qualities for name, source in columns.config.sources.items()}
    first = None
    for chunk, times, arrivals in columns.chunks():
        first = int(times[0]) if first is None else first
        readings = {name: columns.readings(chunk, name) for name in names}
        for row, elapsed in enumerate((times - first).tolist()):
            for name in names:
                source = columns.config.sources[name]
                cells = zip(source.signals, readings[name][row].tolist(), strict=True)
                values = {signal: value for signal, value in cells if math.isfinite(value)}
                for field, signals in qualities[name]:
                    if field.path in chunk.texts and not field.accepts(chunk.texts[field.path][row]):
                        values = {signal: value for signal, value in values.items() if signal not in signals}
                if values:
                    own = sender(name, columns.key and chunk.texts[columns.key][row])
                    for topic, payload in own.messages(Packet(values, start + elapsed)):
                        yield int(arrivals[row]) - first, topic, payload
