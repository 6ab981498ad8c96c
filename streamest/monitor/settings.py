"""The settings of `Monitor`."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from streamest.core.settings import Settings

MOST_TAGS, MOST_SUSPECTS = 200, 5


class MonitorSettings(Settings):
    """Watches many tags with no target, and names those that depart from a sound reference."""

    model_config = ConfigDict(json_schema_extra={"examples": [{}]})
    adjustable = frozenset({"false_alarms"})
    has_target = False

    kind: Literal["monitor"] = "monitor"
    false_alarms: Annotated[float, Field(ge=1e-6, le=0.05)] = 0.005
    """The largest share of sound samples that may be in alarm."""

    def check_inputs(self, count: int) -> None:
        if count > MOST_TAGS:
            raise ValueError(f"a monitor watches at most {MOST_TAGS} tags, not {count}: split them by unit")
