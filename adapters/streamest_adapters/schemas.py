"""JSON Schemas of the config and the messages."""

from functools import reduce
from operator import or_
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, create_model

from streamest.core.registry import METHODS
from streamest.engine.config import Config
from streamest.engine.config.wiring import wired_class
from streamest.engine.published import Alarms, EstimateMessage, Status
from streamest.engine.topics import Level


def json_schema(name: str) -> dict[str, Any]:
    """`name` is config, estimate, status or alarms."""
    if name == "estimate":
        schema = _with_method_fields(EstimateMessage.model_json_schema())
    else:
        schema = (
            _config_schema()
            if name == "config"
            else (Alarms if name == "alarms" else Status).model_json_schema()
        )
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


def _config_schema() -> dict[str, Any]:
    """A config loads only the methods that it names, but its schema lists every one that is installed."""
    wired: Any = Annotated[reduce(or_, map(wired_class, METHODS.names())), Field(discriminator="kind")]
    estimators = (dict[Level, wired], Field(min_length=1))
    return create_model(
        "Config", __base__=Config, __doc__=Config.__doc__, estimators=estimators
    ).model_json_schema()


def _with_method_fields(schema: dict[str, Any]) -> dict[str, Any]:
    for kind in METHODS.names():
        answer = METHODS.load(kind).answer
        for name, field in TypeAdapter(answer).json_schema()["properties"].items():
            if name != "receipt":
                schema["properties"].setdefault(name, field | {"description": f"From a {kind} estimator."})
    return schema
