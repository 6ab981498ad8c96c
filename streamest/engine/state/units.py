"""One key's state as parts, and back."""

from streamest.engine.fleet import Fleet, Unit
from streamest.engine.state.parts import Part, Terms


def export_unit(unit: Unit, terms: Terms) -> list[Part]:
    parts = [Part("unit", "", unit.key, None, {"heard": unit.heard})]
    for name, feed in unit.feeds.items():
        parts.append(Part("feed", name, unit.key, terms.sources[name], feed.export_state()))
    for name, channel in unit.channels.items():
        parts.append(Part("model", name, unit.key, terms.models[name], channel.export_state()))
    return parts


def import_unit(fleet: Fleet, parts: list[Part], terms: Terms, now: int) -> list[Part]:
    """Gives back the models that have learned something and were not taken."""
    taken: dict[str, Part] = {}
    if fitting := [*filter(terms.fit, parts)]:
        fleet.drop(key := fitting[0].key)
        unit = fleet.join(key) if key else fleet.units[""]
        unit.heard = next((part.state["heard"] for part in parts if part.kind == "unit"), now)
        for part in fitting:
            if part.kind == "feed":
                unit.feeds[part.name].restore_state(part.state)
            elif part.name not in taken:
                # A model that cannot be restored is set aside, and costs no other its state.
                with unit.channels[part.name].tally.noting_errors():
                    unit.channels[part.name].restore_state(part.state, now)
                    taken[part.name] = part
    models = (part for part in parts if part.kind == "model" and taken.get(part.name) is not part)
    return [part for part in models if part.state["model.inputs"]]
