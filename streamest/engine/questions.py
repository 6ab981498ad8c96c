"""Questions to a model, such as what it expects along a planned path. They change nothing."""

from typing import Any

from pydantic import Field, ValidationError
from pydantic_core import to_json

from streamest.core.settings import Strict
from streamest.engine.engine import Engine
from streamest.engine.topics import KEY, key_in

MOST_POINTS, LARGEST_QUESTION = 1000, 1 << 18


class Question(Strict):
    id: int | str | None = None
    """Comes back in the reply."""
    points: list[float] | list[list[float]] = Field(min_length=1, max_length=MOST_POINTS)
    """The estimator's inputs at each point, in the order of travel."""


class Questions:
    def __init__(self, engine: Engine) -> None:
        self._engine, self.topics = engine, engine.config.question_topics

    def reply(self, topic: str, payload: bytes) -> tuple[str, bytes] | None:
        """The reply's topic and payload, or None if this is no question."""
        for name, pattern in self.topics.items():
            if (key := key_in(topic, pattern)) is not None:
                address = f"{self._engine.config.topic_of(name).replace(KEY, key)}/reply"
                return address, to_json(self._answer(name, key, payload), inf_nan_mode="null")
        return None

    def _answer(self, name: str, key: str, payload: bytes) -> dict[str, Any]:
        if len(payload) > LARGEST_QUESTION:
            return {"id": None, "error": f"a question has at most {LARGEST_QUESTION} bytes"}
        try:
            question = Question.model_validate_json(payload)
        except ValidationError:
            form = f'{{"id": 1, "points": [[x1, x2], ...]}}, with 1 to {MOST_POINTS} points of finite numbers'
            return {"id": None, "error": f"a question is {form}"}
        inputs = self._engine.config.estimators[name].inputs
        points = [point if isinstance(point, list) else [point] for point in question.points]
        if any(len(point) != len(inputs) for point in points):
            return {"id": question.id, "error": f"each point is [{', '.join(inputs)}]"}
        if not (model := self._engine.model(name, key)):
            return {"id": question.id, "error": "there is no such unit"}
        try:
            answers = model.along(points)
        except Exception as error:  # one estimator's fault must not stop the others
            return {"id": question.id, "error": str(error)}
        numbers = {field: getattr(answers, field).tolist() for field in ("value", "lower", "upper")}
        best = self._engine.best_quality(name, key)
        qualities = [str(best if quality == "good" else quality) for quality in answers.quality]
        return {"id": question.id} | numbers | {"quality": qualities}
