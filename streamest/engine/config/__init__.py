"""The config file's models. Importing them compiles nothing."""

from streamest.engine.config.broker import Broker
from streamest.engine.config.service import Config, parse_config
from streamest.engine.config.source import Signal, Source
from streamest.engine.config.wiring import Wiring

__all__ = ["Broker", "Config", "Signal", "Source", "Wiring", "parse_config"]
