"""The server's settings and its listening socket. Neither needs the `openenv` extra."""

import errno
import os
import re
import socket
from dataclasses import dataclass

from floorplan_env.errors import InputError
from floorplan_env.limits import checked_float, checked_int

MAX_MESSAGE_BYTES = 64 * 2**10


@dataclass(frozen=True)
class ServerSettings:
    host: str = "127.0.0.1"
    port: int = 7860  # 0 takes any that is free
    clients: int = 64
    idle_seconds: float = 600
    allowed_hosts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        checked_int("--port", self.port, 0, 65_535)
        checked_int("--clients", self.clients, 1, 10_000)
        checked_float("--idle-seconds", self.idle_seconds, 0.001)
        for name in self.allowed_hosts:
            if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
                raise InputError(
                    f"--allow-host is {name!r:.60}; give a name alone, such as lab.example.org"
                )

    @property
    def names(self) -> frozenset[str]:
        """The host names by which a client may reach the server, apart from numeric addresses."""
        return frozenset(name.lower() for name in ("localhost", self.host, *self.allowed_hosts))


def listen(settings: ServerSettings) -> socket.socket:
    host = settings.host
    port = settings.port
    elsewhere = "give --host one of this machine's addresses, such as 127.0.0.1"
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, ValueError):
        raise InputError(f"{host!r:.60} is not an address; {elsewhere}") from None
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        taken = error.errno in (errno.EADDRINUSE, errno.EACCES)
        raise InputError(
            f"cannot listen on port {port} of {host}: {os.strerror(error.errno or 0).lower()}; "
            + ("give another --port" if taken else elsewhere)
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # connections inherit it
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
