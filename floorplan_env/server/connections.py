"""Bounds on the connections that hold no episode: HTTP ones, and WebSockets that are closing.

Uvicorn waits for ever for a request to arrive and for a reply to be read, so such connections
would use up the process's file descriptors. `WebSocketFilter` bounds those that do hold an episode.
"""

import asyncio
import sys
from collections.abc import Callable

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

REQUEST_SECONDS = 10.0  # to send a whole request, or to read a reply
SPARE_CONNECTIONS = 256  # beside one for each client, since all may arrive at once
FEWEST_CONNECTIONS = 8
OWN_FILES = 64
FILES_PER_CONNECTION = 2  # its socket, and a file of the page


class ConnectionLimiter:
    """Drops a connection when its time is up, and the oldest when there are too many."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._timers: dict[asyncio.Transport, asyncio.TimerHandle] = {}  # the oldest first

    def watch(self, transport: asyncio.Transport, may_wait: Callable[[], bool]) -> None:
        """Restart a connection's timer. It is renewed for as long as `may_wait` says so."""
        self.forget(transport)
        if len(self._timers) >= self._most:
            self._drop(next(iter(self._timers)))
        loop = asyncio.get_running_loop()
        self._timers[transport] = loop.call_later(
            REQUEST_SECONDS, self._expire, transport, may_wait
        )

    def forget(self, transport: asyncio.Transport) -> None:
        if timer := self._timers.pop(transport, None):
            timer.cancel()

    def _expire(self, transport: asyncio.Transport, may_wait: Callable[[], bool]) -> None:
        if may_wait():
            self.watch(transport, may_wait)
        else:
            self._drop(transport)

    def _drop(self, transport: asyncio.Transport) -> None:
        self.forget(transport)
        transport.abort()  # `close` would wait for the client to read


def bounded_protocols(clients: int) -> tuple[type[asyncio.Protocol], type[asyncio.Protocol]]:
    """Uvicorn's `http` and `ws` protocols for one server."""
    limiter = ConnectionLimiter(_affordable_connections(clients))

    class Http(H11Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            limiter.watch(transport, self._awaits_the_server)

        def on_response_complete(self) -> None:
            if self in self.connections:
                limiter.watch(self.transport, self._awaits_the_server)
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            limiter.forget(self.transport)
            super().connection_lost(exc)

        def _awaits_the_server(self) -> bool:
            cycle = self.cycle
            if cycle is None or self.flow.write_paused:
                return False
            return not (cycle.more_body or cycle.response_complete)

    class WebSocket(WebSocketsSansIOProtocol):
        async def run_asgi(self) -> None:
            limiter.forget(self.transport)
            try:
                await super().run_asgi()
            finally:
                if not self.disconnected:
                    limiter.watch(self.transport, may_wait=lambda: False)

        def connection_lost(self, exc: Exception | None) -> None:
            limiter.forget(self.transport)
            super().connection_lost(exc)

    return Http, WebSocket


def _affordable_connections(clients: int) -> int:
    """How many connections the limit on open files allows, beside the clients' own."""
    wanted = clients + SPARE_CONNECTIONS
    reserved = clients + OWN_FILES
    files = _allow_open_files(reserved + FILES_PER_CONNECTION * wanted)
    return max(FEWEST_CONNECTIONS, (files - reserved) // FILES_PER_CONNECTION)


def _allow_open_files(wanted: int) -> int:
    """Raise the process's limit towards `wanted`, and return how many of those it may open."""
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    except (OSError, ValueError):  # macOS has a ceiling below its hard limit
        return soft
    return allowed
