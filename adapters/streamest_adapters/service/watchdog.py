"""Telling systemd that the service has started, and that it is not stuck."""

import asyncio
import socket
from contextlib import suppress

from streamest_adapters.service.runtime import Runtime


async def feed_watchdog(runtime: Runtime, address: str) -> None:
    """`address` is NOTIFY_SOCKET. A broker that is away is no reason for a restart."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
        line.setblocking(False)
        while True:
            if not runtime.stuck:
                with suppress(OSError):
                    line.sendto(
                        f"READY=1\nWATCHDOG=1\nSTATUS={runtime.status().health}".encode(),
                        "\0" + address[1:] if address.startswith("@") else address,
                    )
            await asyncio.sleep(1)
