"""Reading a config from its file."""

import os
from pathlib import Path

from streamest.core.errors import UserError
from streamest.engine.config import Config, parse_config


def load_config(path: Path | str) -> Config:
    """The config, with its paths resolved against the file's folder. Raises UserError."""
    path = Path(path)
    try:
        config = parse_config(path.read_text("utf-8-sig"), path.stem)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text, which TOML must be") from None
    except UserError as error:
        raise UserError("\n".join(f"{path}: {line}" for line in str(error).splitlines())) from None

    def beside(name: str) -> str:
        return str(path.absolute().parent / os.path.expanduser(name))  # noqa: PTH111

    files = config.broker.model_dump(include={"ca_file", "cert_file", "key_file"}, exclude_none=True)
    broker = config.broker.model_copy(update={key: beside(name) for key, name in files.items()})
    return config.model_copy(update={"state": beside(config.state_file), "broker": broker})
