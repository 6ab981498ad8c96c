"""`[outputs]`: other forms in which the estimates are published, beside their JSON."""

from streamest.core.settings import Strict
from streamest.engine.topics import Level, Outgoing


class LineOutput(Strict):
    """InfluxDB line protocol, a point for each estimate."""

    topic: Outgoing
    measurement: Level = "streamest"


class SparkplugOutput(Strict):
    """A Sparkplug B edge node. Each unit of a fleet is one of its devices."""

    group: Level
    node: Level | None = None
    """The default is the config's name."""


class HomeAssistantOutput(Strict):
    """Sensors that Home Assistant discovers."""

    prefix: Outgoing = "homeassistant"


class Outputs(Strict):
    """Other forms of the estimates."""

    line: LineOutput | None = None
    sparkplug: SparkplugOutput | None = None
    home_assistant: HomeAssistantOutput | None = None
