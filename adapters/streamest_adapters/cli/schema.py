"""`streamest schema`."""

from typing import Annotated, Literal

import typer


def schema(
    name: Annotated[Literal["config", "estimate", "status", "alarms"], typer.Argument(show_default=False)],
) -> None:
    """Print the JSON Schema of the config or of a message."""
    import json

    from streamest_adapters.schemas import json_schema

    typer.echo(json.dumps(json_schema(name), indent=2))
