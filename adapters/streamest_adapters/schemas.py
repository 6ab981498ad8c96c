"""JSON Schemas of the config and the messages."""

from typing import Any

from pydantic import TypeAdapter

from streamest.engine.config import Config
from streamest.engine.config.wiring import METHODS
from streamest.engine.published import EstimateMessage, Status


def json_schema(name: str) -> dict[str, Any]:
    """`name` is config, estimate or status."""
    if name == "estimate":
        schema = _with_method_fields(EstimateMessage.model_json_schema())
    else:
        schema = Config.model_json_schema() if name == "config" else Status.model_json_schema()
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


def _with_method_fields(schema: dict[str, Any]) -> dict[str, Any]:
    for kind, method in METHODS.items():
        answer = method(**method.model_json_schema()["examples"][0]).build().answer
        for name, field in TypeAdapter(answer).json_schema()["properties"].items():
            if name != "receipt":
                schema["properties"].setdefault(name, field | {"description": f"From a {kind} estimator."})
    return schema
