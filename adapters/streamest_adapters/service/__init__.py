"""The asyncio service: the engine between a broker and a state file."""

from streamest_adapters.service.service import Service

__all__ = ["Service"]
