"""The settings of `BranchTracker`."""

from typing import TYPE_CHECKING, Literal

from pydantic import ConfigDict

from streamest.settings import Settings

if TYPE_CHECKING:
    from streamest.tracker.tracker import BranchTracker


class TrackerSettings(Settings):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    kind: Literal["tracker"] = "tracker"

    def build(self) -> "BranchTracker":
        from streamest.tracker.tracker import BranchTracker

        return BranchTracker(**self.model_dump(exclude={"kind"}))
