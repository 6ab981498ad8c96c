"""Optional dependencies."""

from importlib.util import find_spec

from streamest.core.errors import UserError

_MODULES = {
    "plot": "bokeh",
    "metrics": "prometheus_client",
    "sklearn": "sklearn",
    "river": "river",
    "robot": "rosbags",
}


def installed(extra: str) -> bool:
    return find_spec(_MODULES[extra]) is not None


def require(extra: str) -> None:
    if not installed(extra):
        raise UserError(
            f'this needs the {extra} extra: in the streamest checkout, run pip install ".[{extra}]"'
        )
