"""An engine on a clock that the test moves."""

import json

import numpy as np

from streamest.engine.config import parse_config
from streamest.engine.engine import Engine
from streamest.engine.messages import Message
from streamest.engine.state.packing import pack_state, unpack_state
from streamest.engine.state.snapshot import export_parts, restore_parts

START = 1_800_000_000
ONE_SOURCE = '[sources.s]\ntopic = "s"\ntime = "t"\nsignals = ["x", "y"]\n'


def line(*inputs, name="e", more=""):
    """An estimator that learns a linear law exactly, so that a wrong pairing shows."""
    return (
        f'[estimators.{name}]\nkind = "tol"\ny_error = 0.001\ninputs = {list(inputs)}\ntarget = "y"\n{more}\n'
    )


def tags(*names, stamped=True, more=""):
    """A source for each signal, on a topic of its name, with its reading in `v`."""
    time = 'time = "t"\n' * stamped
    return "".join(f'[sources.{n}]\ntopic = "{n}"\n{time}signals = {{ {n} = "v" }}\n{more}\n' for n in names)


def stored(parts):
    return [
        part._replace(terms=json.loads(json.dumps(part.terms)), state=unpack_state(pack_state(part.state)))
        for part in parts
    ]


def models(engine):
    """The arrays of every model, in a form that compares."""
    return {
        (name, key): {n: v.tobytes() for n, v in model.export_state().items() if isinstance(v, np.ndarray)}
        for key in ("", *engine.keys)
        for name in engine.plans
        if (model := engine.model(name, key))
    }


class Driver:
    def __init__(self, config):
        self.engine, self.now = Engine(parse_config(config)), 0

    def send(self, topic, payload, at=None, **flags):
        """The messages that it brings. `at` is its arrival, in seconds from the start."""
        return self._decoded(self.engine.apply(self.message(topic, payload, at, **flags)))

    def message(self, topic, payload, at=None, **flags):
        self.now = self.now if at is None else at
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        return Message(topic, data, self._time, **flags)

    def tag(self, name, t, value, at=None):
        return self.send(name, {"t": t, "v": value}, t if at is None else at)

    def wait_until(self, at):
        self.now = at
        return self._decoded(self.engine.advance(self._time))

    def teach(self, topic="s", samples=20, gain=2):
        for t in range(samples):
            self.send(topic, {"t": t, "x": t % 7, "y": gain * (t % 7)}, at=max(t, self.now))

    def restart(self, config=None, set_aside=()):
        parts = stored(export_parts(self.engine))
        self.engine = Engine(parse_config(config) if config else self.engine.config)
        return restore_parts(self.engine, [*parts, *set_aside])

    def reasons(self, name):
        return dict(
            self.engine.tallies["source" if name in self.engine.config.sources else "estimator", name].reasons
        )

    @property
    def learned(self):
        return self.engine.tallies["estimator", "e"].learned

    @property
    def _time(self):
        return START * 10**9 + round(self.now * 10**9)

    @staticmethod
    def _decoded(answers):
        return [json.loads(answer.encode()) | {"topic": answer.topic} for answer in answers]
