"""Checks each request and each WebSocket message before OpenEnv gets it."""

import asyncio
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from pydantic import ValidationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from floorplan_env.server.environment import CURRENT
from floorplan_env.server.messages import EXAMPLES, MESSAGE, first_error_in_words
from floorplan_env.server.openenv_core import WSErrorCode, WSErrorResponse

HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'self'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}

PATHS = ("/ws", "/ws/ws")  # chip-floorplanner's inference script adds /ws twice
GOING_AWAY = 1001
CLOSING_SECONDS = 1

_CODES = {
    "json_invalid": WSErrorCode.INVALID_JSON,
    "union_tag_invalid": WSErrorCode.UNKNOWN_TYPE,
    "union_tag_not_found": WSErrorCode.UNKNOWN_TYPE,
}


class HostGuard:
    """Refuses cross-origin requests and DNS rebinding, which OpenEnv accepts, and adds headers."""

    def __init__(self, app: ASGIApp, names: frozenset[str]) -> None:
        self._app = app
        self._names = names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app = self._app
        if scope["type"] != "lifespan" and (refusal := self._refusal(Headers(scope=scope))):
            app = JSONResponse({"detail": refusal}, 403)
        await app(scope, receive, send_with_headers if scope["type"] == "http" else send)

    def _refusal(self, headers: Headers) -> str | None:
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return f"this server is not known as {host!a:.80}; start it with --allow-host NAME"
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return f"pages of {origin!a:.80} may not use this server; open its own page"
        return None

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or bool(ip_address(name))
        except ValueError:
            return False


class WebSocketFilter:
    """Validates WebSocket messages, answers steps, and closes idle connections.

    OpenEnv's handler ends an episode over some bad messages, says only "Invalid message" of others,
    and lets a silent client keep its place for ever. Its models also slow every step.
    """

    def __init__(self, app: ASGIApp, idle_seconds: float) -> None:
        self._app = app
        self._idle_seconds = idle_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "websocket":
            await self._app(scope, receive, send)
        elif scope["path"] not in PATHS:
            await send({"type": "websocket.close"})
        else:
            # With a query, OpenEnv would attach the client to a session that it names.
            scope = {**scope, "path": PATHS[0], "query_string": b""}
            with suppress(OSError):  # the client has gone
                await self._run_session(scope, receive, send)

    async def _run_session(self, scope: Scope, receive: Receive, send: Send) -> None:
        loop = asyncio.get_running_loop()
        idle_timeout = asyncio.timeout(None)
        CURRENT.set(None)

        async def receive_valid() -> Message:
            while True:
                idle_timeout.reschedule(loop.time() + self._idle_seconds)
                message = await receive()
                if message["type"] != "websocket.receive":
                    # A client is being admitted or let go, which must not be interrupted.
                    idle_timeout.reschedule(None)
                    return message
                await asyncio.sleep(0)  # others get their turn between one client's messages
                outcome = _pass_on_or_answer(message)
                if outcome["type"] == message["type"]:
                    return outcome
                await send(outcome)

        async def send_until_idle(message: Message) -> None:
            if not idle_timeout.expired():
                await send(message)

        try:
            async with idle_timeout:  # it also runs out on a client that has stopped reading
                await self._app(scope, receive_valid, send_until_idle)
        except TimeoutError:
            reason = f"closed after {self._idle_seconds:g} idle seconds; connect again and reset"
            async with asyncio.timeout(CLOSING_SECONDS):  # a TimeoutError is an OSError
                await send(_error(reason, WSErrorCode.SESSION_ERROR))
                await send({"type": "websocket.close", "code": GOING_AWAY, "reason": reason})


def _pass_on_or_answer(message: Message) -> Message:
    """The message as OpenEnv takes it, or else what to send back: an error, or a step's outcome."""
    if (text := message.get("text")) is None:
        return _error("the message is binary; send JSON as text", WSErrorCode.INVALID_JSON)
    try:
        asked = MESSAGE.validate_json(text)
    except ValidationError as error:
        errors = error.errors()
        first = errors[0]
        example = EXAMPLES["step" if first["loc"][:1] == ("step",) else "reset"]
        code = _CODES.get(first["type"], WSErrorCode.VALIDATION_ERROR)
        return _error(f"{first_error_in_words(errors)}; send, for example, {example}", code)
    if asked.type == "step":
        environment = CURRENT.get()
        reply = environment.reply_to(asked.data) if environment else None
        return {"type": "websocket.send", "text": reply} if reply else message
    return {"type": message["type"], "text": asked.model_dump_json(exclude_none=True)}


def _error(words: str, code: WSErrorCode) -> Message:
    reply = WSErrorResponse(data={"message": words, "code": code})
    return {"type": "websocket.send", "text": reply.model_dump_json()}
