"""Secrets from the environment, and TLS."""

import ssl

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from streamest.core.errors import UserError
from streamest.engine.config import Broker


class Secrets(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STREAMEST_", env_ignore_empty=True)

    username: str | None = None
    password: SecretStr | None = None
    key_password: SecretStr | None = None


def user_and_password(broker: Broker) -> tuple[str | None, str | None]:
    secrets = Secrets()
    username = secrets.username or broker.username
    if secrets.password and not username:
        raise UserError(
            "STREAMEST_PASSWORD is set without a username: set broker.username or STREAMEST_USERNAME"
        )
    return username, secrets.password.get_secret_value() if secrets.password else None


def tls_context(broker: Broker) -> ssl.SSLContext | None:
    """The broker's certificate and host name are always verified."""
    if not broker.secure:
        return None
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
    except OSError as error:
        raise UserError(
            f"broker.ca_file: {broker.ca_file} cannot be read as a certificate ({error})"
        ) from None
    if broker.ca_file:
        # From 3.13 on, Python asks for extensions that an authority made by Mosquitto's manual lacks.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if broker.cert_file:
        password = Secrets().key_password or SecretStr("")
        try:
            context.load_cert_chain(broker.cert_file, broker.key_file, password.get_secret_value)
        except OSError as error:
            raise UserError(
                f"broker.cert_file: {broker.cert_file} and its key cannot be loaded ({error}); "
                "an encrypted key needs STREAMEST_KEY_PASSWORD"
            ) from None
    return context
