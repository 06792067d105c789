"""What the server uses of OpenEnv, imported without OpenEnv's own web page.

That page is optional there and is not served here. It needs Gradio, which takes longer to import
than the whole of the rest.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def _as_if_missing(module: str) -> Iterator[None]:
    """Imports of the module fail within the block, unless it is already loaded."""
    if module in sys.modules:
        yield
        return
    sys.modules[module] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[module]


with _as_if_missing("gradio"):
    from openenv.core.env_server import (
        Action,
        Environment,
        HTTPEnvServer,
        JsonRpcErrorCode,
        JsonRpcResponse,
        Observation,
        State,
        WSErrorCode,
        WSErrorResponse,
    )
    from openenv.core.env_server.serialization import serialize_observation
    from openenv.core.env_server.types import EnvironmentMetadata, ResetResponse

__all__ = [
    "Action",
    "Environment",
    "EnvironmentMetadata",
    "HTTPEnvServer",
    "JsonRpcErrorCode",
    "JsonRpcResponse",
    "Observation",
    "ResetResponse",
    "State",
    "WSErrorCode",
    "WSErrorResponse",
    "serialize_observation",
]
