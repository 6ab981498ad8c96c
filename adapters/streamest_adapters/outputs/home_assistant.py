"""Home Assistant's MQTT discovery. Its sensors read the estimates' own topics."""

import re
from collections.abc import Iterator
from hashlib import blake2b

from pydantic_core import to_json

from streamest.core.estimate import Quality
from streamest.engine.config import Config
from streamest.engine.config.outputs import HomeAssistantOutput
from streamest.engine.published import EstimateMessage
from streamest.engine.topics import KEY
from streamest_adapters.outputs.output import Output, Publication

_NUMBER = "{{{{ value_json.{} if value_json.quality == 'good' else None }}}}"  # None shows as unknown
_SENSORS: dict[str, dict[str, object]] = {
    "value": {"value_template": _NUMBER.format("value"), "state_class": "measurement"},
    "lower": {
        "value_template": _NUMBER.format("lower"),
        "state_class": "measurement",
        "enabled_by_default": False,
    },
    "upper": {
        "value_template": _NUMBER.format("upper"),
        "state_class": "measurement",
        "enabled_by_default": False,
    },
    "quality": {
        "value_template": "{{ value_json.quality }}",
        "device_class": "enum",
        "options": [quality.value for quality in Quality],
        "entity_category": "diagnostic",
    },
}


class Discovery(Output):
    def __init__(self, config: Config, settings: HomeAssistantOutput) -> None:
        self._config, self._prefix = config, settings.prefix
        self._announced: set[tuple[str, str]] = set()

    def begin(self, now: int) -> Iterator[Publication]:
        for estimator in self._config.estimators:
            if not self._config.is_keyed(estimator):
                yield from self._announce(estimator, "")

    def take(self, estimator: str, key: str, estimate: EstimateMessage, now: int) -> Iterator[Publication]:
        if (estimator, key) not in self._announced:
            yield from self._announce(estimator, key)

    def _announce(self, estimator: str, key: str) -> Iterator[Publication]:
        self._announced.add((estimator, key))
        config, device = self._config, _identifier("streamest", self._config.name, *filter(None, [key]))
        shared = {
            "state_topic": config.topic_of(estimator).replace(KEY, key),
            "availability_topic": config.status_topic,
            "availability_template": "{{ 'online' if value_json.state == 'online' else 'offline' }}",
            "device": {"identifiers": [device], "name": f"{config.name} {key}".strip(), "model": "streamest"},
            "origin": {"name": "streamest"},
        }
        for field, own in _SENSORS.items():
            entity = _identifier(estimator, field)
            names = {"name": f"{estimator} {field}".removesuffix(" value"), "unique_id": f"{device}_{entity}"}
            topic = f"{self._prefix}/sensor/{device}/{entity}/config"
            yield Publication(topic, to_json(names | shared | own), retain=True)


def _identifier(*names: str) -> str:
    """Discovery takes only ASCII letters, digits, _ and -. A digest keeps other names apart.

    >>> _identifier("boiler", "value"), _identifier("a b", "c") == _identifier("a", "b c")
    ('boiler_value', False)
    """
    plain = [re.sub(r"[^A-Za-z0-9-]+", "-", name) for name in names]
    digest = [] if plain == [*names] else [blake2b("/".join(names).encode(), digest_size=4).hexdigest()]
    return "_".join(plain + digest)
