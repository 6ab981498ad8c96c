"""Structured logs on standard error: a message and its fields, as `name=value` or as JSON."""

import json
import logging
from datetime import UTC, datetime

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        } | {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(fields, default=str)
        # Quoting keeps a payload's newlines and escape codes from forging lines.
        quoted = (f"{name}={json.dumps(value, default=str)}" for name, value in list(fields.items())[2:])
        return " ".join([fields["time"], fields["level"].upper(), *quoted])


def log_to_stderr(as_json: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("streamest").setLevel(logging.INFO)
