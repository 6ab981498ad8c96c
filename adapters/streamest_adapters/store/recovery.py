"""From a state file to an engine, a key at a time."""

from collections.abc import Iterator
from itertools import chain

from streamest.core.registry import METHODS
from streamest.engine.config import Config
from streamest.engine.engine import Engine
from streamest.engine.state.packing import unpack_events
from streamest.engine.state.parts import Part
from streamest_adapters.store.database import Store, explained
from streamest_adapters.store.records import Record, note, pack_parts
from streamest_adapters.store.snapshots import Snapshots

Unfit = dict[str, list[Part]]  # by key


def recover(config: Config, store: Store) -> Engine:
    """The engine as it was at the last stored event. The file is rewritten if it was made under other terms.

    Models that do not fit `config` are set aside in it, and the note "set_aside" names their estimators.
    """
    notes, terms = store.notes(), term_notes(config)
    unchanged = all(term == note(term.key, notes.get(term.key)) for term in terms)
    earlier, unfit = None, Unfit()
    if unchanged or store.has_journal():
        # The journal means what it meant under the config of its day.
        earlier = Engine(config if unchanged else Config.model_validate_json(notes["config"]))
        unfit = _resume(earlier, store)
        if unchanged and not unfit:
            return earlier
    engine = Engine(config)
    with explained(store.path):
        store.write([], chain(_moved_over(engine, store, earlier, unfit), terms))
    return engine


def term_notes(config: Config) -> list[Record]:
    """What a state file keeps of a config, with nothing about the broker or this machine."""
    kinds = sorted({wiring.kind for wiring in config.estimators.values()})
    return [
        note("config", config.model_dump_json(exclude={"broker", "state", "max_journal"})),
        note("algorithms", {kind: METHODS.load(kind).version for kind in kinds}),
    ]


def _resume(engine: Engine, store: Store) -> Unfit:
    """Replay the journal. A key whose record is newer than the base stays out until the replay reaches it."""
    positions, counted = store.positions("key"), store.positions("counts").get("", 0)
    base, unfit = positions.get("", 0), Unfit()
    keys_at: dict[int, list[str]] = {}
    for key in sorted(positions):
        keys_at.setdefault(max(base, positions[key]), []).append(key)

    def arrive_at(position: int) -> None:
        for key in keys_at.get(position, ()):
            parts = store.parts("key", key)
            engine.import_shared(part for part in parts if part.is_shared)
            if left := engine.import_key(parts):
                unfit[key] = left
            engine.changed.discard(key)
            engine.moved.discard(key)
        if position == counted:  # the replay has missed what those keys counted
            engine.import_shared(store.parts("counts", ""))
        engine.admitting = position >= counted

    arrive_at(base)
    for entry in store.journal():
        for event in unpack_events([entry.events]):
            engine.apply(event)
        engine.advance(entry.now)
        arrive_at(entry.position)
    return unfit


def _moved_over(engine: Engine, store: Store, earlier: Engine | None, unfit: Unfit) -> Iterator[Record]:
    """Fill `engine` from the earlier one, which shrinks as it does, or else from the file."""
    stored, held = store.positions("key"), {"", *(earlier.keys if earlier else ())}
    snapshots, names = Snapshots(engine, store.last_position()), set[str]()
    engine.import_shared(earlier.export_shared() if earlier else store.parts("counts", ""))
    for key in sorted({*held, *stored, *store.positions("set_aside")}):
        if earlier:
            parts = earlier.export_key(key) if key in held else []
            earlier.drop_key(key)
        else:
            parts = store.parts("key", key)
        set_aside = engine.import_key([*parts, *unfit.get(key, ()), *store.parts("set_aside", key)])
        names |= {part.name for part in set_aside}
        yield Record("set_aside", key, 0, pack_parts(set_aside))
    engine.moved.update(stored.keys() - {""})  # so that the records of those that are gone are removed
    yield from snapshots.all_at_once()
    yield note("set_aside", sorted(names))
