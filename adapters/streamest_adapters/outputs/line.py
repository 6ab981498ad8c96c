"""Estimates as InfluxDB line protocol."""

from contextlib import suppress

from streamest.engine.codecs.line import MEASUREMENT, write_point
from streamest.engine.config import Config
from streamest.engine.config.outputs import LineOutput
from streamest.engine.published import EstimateMessage
from streamest.engine.time.stamps import is_epoch, read_text, to_nanoseconds
from streamest_adapters.outputs.output import Output, Publication


class Points(Output):
    def __init__(self, config: Config, settings: LineOutput) -> None:
        self._topic, self._tags = settings.topic, {MEASUREMENT: settings.measurement, "service": config.name}
        self._zones = {
            name: config.sources[config.sources_read_by(name)[0]].zone for name in config.estimators
        }

    def take(self, estimator: str, key: str, estimate: EstimateMessage, now: int) -> list[Publication]:
        time = now
        with suppress(ValueError):
            stamp = estimate.t
            own = read_text(stamp, zone=self._zones[estimator]) if isinstance(stamp, str) else None
            time = (
                min(own.time, own.time + own.fold, key=lambda t: abs(t - now))
                if own
                else to_nanoseconds(stamp)
            )
        fields = estimate.model_dump(mode="json", exclude={"t", "seq", "sent"})
        plain = {name: value for name, value in fields.items() if isinstance(value, str | int | float)}
        tags = self._tags | {"estimator": estimator, "key": key}
        return [Publication(self._topic, write_point(tags, plain, time if is_epoch(time) else now))]
