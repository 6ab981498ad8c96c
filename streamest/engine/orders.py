"""What an operator's order does to a channel. Its body is text, so that a recording stays readable."""

import json
from base64 import b64decode, b64encode

from streamest.core.registry import build
from streamest.core.state import State, nest
from streamest.engine.channels.channel import Channel
from streamest.engine.messages import Order
from streamest.engine.state.packing import pack_state, unpack_state


def model_as_text(state: State) -> str:
    """The model of a channel's exported state, as the body of an import."""
    own = {name: value for name, value in state.items() if not name.startswith("channel.")}
    return b64encode(pack_state(own)).decode()


def model_from_text(text: str | bytes) -> State:
    return unpack_state(b64decode(text))


def obey(order: Order, channel: Channel, now: int) -> None:
    if order.verb == "acknowledge":
        channel.oversight.acknowledge(now)
    elif order.verb == "reset":
        channel.replace_model(
            {"learned": 0} | nest("model", build(channel.wiring.settings).export_state()), now
        )
    elif order.verb == "import":
        channel.replace_model(model_from_text(order.body), now)
    elif order.verb == "forget":
        channel.forget(*json.loads(order.body))
    elif order.verb == "dismiss":
        channel.model.dismiss(json.loads(order.body))  # type: ignore[attr-defined]
        channel.note_relearning()
