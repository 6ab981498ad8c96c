"""What a user can state about a table where the file itself leaves it open."""

from dataclasses import dataclass
from typing import Literal

from streamest.engine.time.stamps import TimeUnit


@dataclass(frozen=True, slots=True)
class TableOptions:
    """Each field is the command-line option of the same name. None leaves the choice to the file."""

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy", "ymd", "serial", "none"] | None = None
    encoding: str | None = None
    header_line: int | None = None
    long_form: str | None = None
    """The time, tag and value columns as "TIME,TAG,VALUE", or "no" for a table that only looks long."""
    good_quality: str | None = None
    time_unit: TimeUnit | None = None
    timezone: str | None = None
    sheet: str | None = None
