"""An OpenAI-compatible endpoint. No text leaves this module with a credential in it."""

import json
import os
import time
from base64 import b64encode
from collections.abc import Mapping
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any, NamedTuple
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from pydantic import BaseModel, Field, NonNegativeInt

from floorplan_agents.deadline import NEVER, Deadline, OutOfTimeError
from floorplan_env.errors import FloorplanError, InputError, errors_prefixed, needs_extra

with needs_extra("llm"):
    import openai

RETRIES = 5
FIRST_PAUSE = 0.5  # seconds before asking again after a provider's error; it doubles each time
POLL = 0.1  # seconds between two looks at the clock
SHORTEST_SECRET = 4  # hiding a stand-in such as "x" would garble every reply
# A provider's key is often set for other programs, so it goes to that provider alone.
PROVIDERS = {
    "OPENAI_API_KEY": ("openai.com",),
    "HF_TOKEN": ("huggingface.co", "endpoints.huggingface.cloud"),
}
_USUAL_HEADERS = {"content-type": "application/json", "accept": "application/json"}
_URL_REMEDY = "set API_BASE_URL to an OpenAI-compatible endpoint, such as http://127.0.0.1:8000/v1"


class EndpointError(FloorplanError):
    """The endpoint gave no reply, which is no fault of the model's."""


class _ProviderError(Exception):
    """An answer of status 200 that reports a failure, which the client does not retry."""


class Reply(NamedTuple):
    text: str
    reasoning: str | None  # where the server keeps it apart from the text
    finish_reason: str | None
    prompt_tokens: int | None
    completion_tokens: int | None


class _Part(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    reasoning_content: Any = None
    reasoning: Any = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None


class _Completion(BaseModel):
    """The client takes any answer on trust, a web page too."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def key_name(url: SplitResult, environment: Mapping[str, str]) -> str | None:
    """The variable whose key may be sent to `url`, if one is set."""
    host = f".{url.hostname}"
    own = [
        name
        for name, domains in PROVIDERS.items()
        if url.scheme == "https" and host.endswith(tuple(f".{domain}" for domain in domains))
    ]
    return next((name for name in ("API_KEY", *own) if environment.get(name, "").strip()), None)


class Endpoint:
    """The chat endpoint that `API_BASE_URL` and `MODEL_NAME` name."""

    def __init__(self) -> None:
        url = _url(os.environ.get("API_BASE_URL", "").strip())
        self.url = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
        self.model = os.environ.get("MODEL_NAME", "").strip()
        if not (self.model and self.model.isprintable()):
            raise InputError(
                f"MODEL_NAME is not {'plain text' if self.model else 'set'}; "
                "set it to a model that the endpoint serves"
            )
        with errors_prefixed("MODEL_OPTIONS"):
            self.options = _options(os.environ.get("MODEL_OPTIONS") or "{}")
        self._key_name = key_name(url, os.environ)
        key = os.environ[self._key_name].strip() if self._key_name else ""
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self._key_name} has a character that no key has; copy it again")
        user = unquote(url.username or "")
        password = unquote(url.password or "")
        login = b64encode(f"{user}:{password}".encode()).decode() if user or password else ""
        self._query = dict(parse_qsl(url.query))
        self._secrets = _spellings([key, password or user, login, *self._query.values()])
        self._headers = _headers(url, login, key)
        self._client = self._new_client()

    def _new_client(self) -> openai.OpenAI:
        return openai.OpenAI(
            base_url=self.url, api_key="unused", default_query=self._query, max_retries=RETRIES
        )

    @property
    def settings(self) -> dict[str, Any]:
        """As a transcript records them."""
        settings = {"model": self.model, "endpoint": self.url, "model_options": self.options}
        return {name: self._redact_json(value) for name, value in settings.items()}

    def _redact_json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._redact(name): self._redact_json(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._redact_json, value))
        return self._redact(value) if isinstance(value, str) else value

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text

    def ask(self, system: str, prompt: str, deadline: Deadline = NEVER) -> Reply:
        """If no reply has come by the deadline, it hangs up and raises `OutOfTimeError`."""
        client = self._client
        if not deadline.limited:
            return self._ask(client, system, prompt)
        deadline.check()
        # The client's own timeout covers neither its pauses nor a reply that trickles in.
        reply: Future[Reply] = Future()

        def fetch() -> None:
            try:
                reply.set_result(self._ask(client, system, prompt))
            except Exception as error:
                reply.set_exception(error)

        Thread(target=fetch, daemon=True).start()
        try:
            while not wait([reply], min(deadline.left, POLL)).done:
                deadline.check()
        except (OutOfTimeError, KeyboardInterrupt):
            client.close()  # so that it sends no more retries
            self._client = self._new_client()
            raise
        return reply.result()

    def _ask(self, client: openai.OpenAI, system: str, prompt: str) -> Reply:
        for attempt in range(RETRIES + 1):
            if attempt:
                time.sleep(FIRST_PAUSE * 2 ** (attempt - 1))
            try:
                return self._ask_once(client, system, prompt)
            except _ProviderError as error:
                cause = f"reported an error of its own ({self._excerpt(error)})"
        raise self._failure(cause, self._remedy(500))

    def _ask_once(self, client: openai.OpenAI, system: str, prompt: str) -> Reply:
        try:
            body = client.chat.completions.with_raw_response.create(
                model=self.model,
                messages=[
                    {"role": "system", "content": system},
                    {"role": "user", "content": prompt},
                ],
                extra_headers=self._headers,
                extra_body=self.options,
            ).text
        except openai.APIStatusError as error:
            said = error.body.get("message") if isinstance(error.body, dict) else None
            cause = f"answered {error.status_code} ({self._excerpt(said or error.response.text)})"
            raise self._failure(cause, self._remedy(error.status_code)) from None
        except openai.APIConnectionError as error:
            cause = f"did not answer ({self._excerpt(error.__cause__ or error)})"
            raise self._failure(cause, "check API_BASE_URL, and that the server runs") from None
        try:
            answer = json.loads(body)
            if _reports_error(answer):
                raise _ProviderError(body)
            return self._reply(_Completion.model_validate(answer))
        except (ValueError, RecursionError):
            cause = f"answered with no chat completion ({self._excerpt(body)})"
            raise self._failure(cause, _URL_REMEDY) from None

    def _reply(self, completion: _Completion) -> Reply:
        choice = completion.choices[0]
        usage = completion.usage or _Usage()
        content = choice.message.content or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content)
        reasoning = choice.message.reasoning_content or choice.message.reasoning
        return Reply(
            self._redact(text),
            self._redact(reasoning) if isinstance(reasoning, str) else None,
            choice.finish_reason and self._redact(choice.finish_reason),
            usage.prompt_tokens,
            usage.completion_tokens,
        )

    def _excerpt(self, said: object) -> str:
        return " ".join(self._redact(str(said)).split())[:300] or "nothing more"

    def _failure(self, cause: str, remedy: str) -> EndpointError:
        return EndpointError(self._redact(f"{self.url} {cause}; {remedy}"))

    def _remedy(self, status: int) -> str:
        if status in (401, 403):
            if self._key_name:
                return f"check the key in {self._key_name}"
            return f"set API_KEY ({' and '.join(PROVIDERS)} go only to their own providers)"
        if status in (404, 405):
            return f"check MODEL_NAME ({self.model}) and API_BASE_URL, which often ends in /v1"
        if status in (402, 429):
            return "check your quota, or try again later"
        if status >= 500:
            return f"check MODEL_NAME ({self.model}) and the server's log, or try again later"
        return f"check MODEL_NAME ({self.model}), MODEL_OPTIONS and the model's context length"


def _reports_error(answer: object) -> bool:
    match answer:
        case {"choices": [{"finish_reason": "error"}, *_]}:
            return True
    return False


def _headers(url: SplitResult, login: str, key: str) -> dict[str, Any]:
    """Headers that override those which the client reads from the environment by itself."""
    custom = _custom_header_names()
    headers: dict[str, Any] = {}
    if url.scheme != "https" or not f".{url.hostname}".endswith(".openai.com"):
        for name in ("OpenAI-Organization", "OpenAI-Project", *custom):
            headers[name] = _USUAL_HEADERS.get(name.lower(), openai.Omit())
    authorization = f"Basic {login}" if login else f"Bearer {key}" if key else openai.Omit()
    for name in ("Authorization", *custom):
        if name.lower() == "authorization":
            headers[name] = authorization
    return headers


def _custom_header_names() -> list[str]:
    """Those that the client takes from `OPENAI_CUSTOM_HEADERS`, one `name: value` a line."""
    text = os.environ.get("OPENAI_CUSTOM_HEADERS", "")
    lines = (line.partition(":") for line in text.split("\n"))
    return [name.strip() for name, colon, _ in lines if colon]


def _url(text: str) -> SplitResult:
    """A bad one is not shown, as there is no telling which part of it is secret."""
    try:
        url = urlsplit(text)
        whole = url.hostname and url.hostname.encode("idna") and url.port != 0
        plain = text.isprintable() and " " not in text
        if url.scheme in ("http", "https") and whole and plain:
            return url
    except ValueError:
        pass
    raise InputError(
        f"API_BASE_URL is not {'an http or https URL' if text else 'set'}; {_URL_REMEDY}"
    )


def _options(text: str) -> dict[str, Any]:
    try:
        options = json.loads(text)
        json.dumps(options, allow_nan=False)
    except (ValueError, RecursionError):
        options = None
    if not isinstance(options, dict):
        raise InputError('not a JSON object; write it as in {"temperature": 0, "max_tokens": 200}')
    if own := sorted(options.keys() & {"model", "messages", "stream"}):
        raise InputError(f"the agent sets {own[0]!r} itself; leave it out")
    return options


def _spellings(secrets: list[str]) -> list[str]:
    """As they are, and as a URL or JSON has them. Longer ones, which may hold others, first."""
    spellings = {
        spelling
        for secret in secrets
        if len(secret) >= SHORTEST_SECRET
        for escaped in [json.dumps(secret)[1:-1]]
        for spelling in (secret, quote(secret, safe=""), escaped, escaped.replace("/", r"\/"))
    }
    return sorted(spellings, key=len, reverse=True)
