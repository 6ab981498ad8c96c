"""From a state file to an engine."""

from streamest.engine.config import Config
from streamest.engine.engine import Engine
from streamest.engine.state.packing import unpack_events
from streamest.engine.state.parts import Part
from streamest.engine.state.snapshot import export_parts, restore_parts
from streamest_adapters.store.database import Contents


def stored_form(config: Config) -> str:
    """What the state file keeps of a config: nothing about the broker or this machine."""
    return config.model_dump_json(exclude={"broker", "state"})


def recover(config: Config, contents: Contents) -> tuple[Engine, list[Part]]:
    """The engine as it was at the last stored event, and the saved models that do not fit `config`."""
    parts = contents.parts
    if contents.config and contents.journal:
        # The journal means what it meant under the config of its day.
        earlier = Engine(Config.model_validate_json(contents.config))
        restore_parts(earlier, parts)
        for event in unpack_events(contents.journal):
            earlier.apply(event)
        parts = export_parts(earlier)
    engine = Engine(config)
    return engine, restore_parts(engine, [*parts, *contents.set_aside])
