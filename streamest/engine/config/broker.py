"""`[broker]`: where the messages are."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from streamest.core.durations import SECOND, Duration
from streamest.core.settings import Strict

_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_USE_ENVIRONMENT = "keep the password out of the file, in the environment variable STREAMEST_PASSWORD"


class Broker(Strict):
    """The MQTT broker, and how to reach it."""

    url: str = "mqtt://127.0.0.1:1883"
    """mqtt://, mqtts://, ws:// or wss://."""
    client: Literal["mqttium", "aiomqtt"] = "mqttium"
    """The client library. aiomqtt acknowledges before a message is stored, so a crash can lose some."""
    protocol: Literal["3.1.1", "5"] = "3.1.1"
    """The MQTT version."""
    username: str | None = None
    """STREAMEST_USERNAME overrides it. The password comes from STREAMEST_PASSWORD."""
    ca_file: str | None = None
    """The authority that signed the broker's certificate, if the system does not trust it."""
    cert_file: str | None = None
    """A client certificate."""
    key_file: str | None = None
    """Its key, if `cert_file` does not hold it. STREAMEST_KEY_PASSWORD unlocks it."""
    keepalive: Duration = Field("15s", validate_default=True, ge=SECOND, le=3600 * SECOND)
    """A silent broker is noticed within about twice this."""

    @property
    def scheme(self) -> str:
        return urlsplit(self.url).scheme

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or _PORTS[self.scheme]

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{urlsplit(self.url).netloc}"

    @property
    def secure(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    @property
    def websocket_path(self) -> str | None:
        return (urlsplit(self.url).path or "/mqtt") if self.scheme in ("ws", "wss") else None

    @model_validator(mode="before")
    @classmethod
    def _refuse_password(cls, given: object) -> object:
        if isinstance(given, dict) and "password" in given:
            raise ValueError(_USE_ENVIRONMENT)
        return given

    @field_validator("protocol", mode="before")
    @classmethod
    def _allow_bare_five(cls, given: object) -> object:
        return "5" if given == 5 else given

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        if "@" in url or "?" in url:
            raise ValueError(
                f"the URL is logged, so it cannot hold credentials or a query: {_USE_ENVIRONMENT}"
            )
        parts = urlsplit(url)
        if parts.scheme not in _PORTS or not parts.hostname or parts.port == 0:
            raise ValueError(f"{url!r} is not a URL such as mqtt://host:1883, mqtts://, ws:// or wss://")
        return url

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if (self.ca_file or self.cert_file) and not self.secure:
            raise ValueError("certificates need an mqtts:// or wss:// URL; this one is not encrypted")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self
