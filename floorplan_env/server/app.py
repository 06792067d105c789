"""The routes: those of OpenEnv that a game needs, the page, and the scores to compare with."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2
import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from floorplan_env.game.game import Adviser, Game
from floorplan_env.game.rivals import best_known, score_of
from floorplan_env.loading import load_design
from floorplan_env.model import score
from floorplan_env.model.tiers import DEFAULT_TIER, TIERS
from floorplan_env.server.connections import bounded_protocols
from floorplan_env.server.environment import NAME, FloorplanEnvironment
from floorplan_env.server.messages import (
    FloorplanAction,
    FloorplanObservation,
    FloorplanState,
    Reset,
    Seed,
    Task,
    first_error_in_words,
)
from floorplan_env.server.middleware import HostGuard, WebSocketFilter
from floorplan_env.server.openenv_core import (
    HTTPEnvServer,
    JsonRpcErrorCode,
    JsonRpcResponse,
    ResetResponse,
    serialize_observation,
)
from floorplan_env.server.settings import MAX_MESSAGE_BYTES, ServerSettings

PAGE = Path(__file__).with_name("page")
TEMPLATE = Path(__file__).with_name("index.html.jinja")
PROTOCOL_VERSION = "1.0.0"  # of OpenEnv, which reads it from /openapi.json
# Its /mcp hands out places that nobody holds, its /reset takes true for a seed, and its task routes
# have nothing to list.
KEPT_OPENENV_ROUTES = ("/ws", "/state", "/schema", "/metadata", "/health", "/openapi.json")
OVER_WS = "episodes run over the WebSocket at /ws; connect there, reset, then step"


def make_app(settings: ServerSettings, greedy: Adviser) -> FastAPI:
    app = FastAPI(
        title=NAME,
        version=PROTOCOL_VERSION,
        docs_url=None,  # these two pages load their scripts from other hosts
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    _add_openenv(app, settings.clients)
    _add_page(app, greedy)

    app.add_exception_handler(RequestValidationError, _refuse)
    app.add_middleware(WebSocketFilter, settings.idle_seconds)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_MESSAGE_BYTES)
    app.add_middleware(HostGuard, settings.names)
    return app


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, RequestValidationError)
    return JSONResponse({"detail": first_error_in_words(error.errors())}, 422)


def _add_openenv(app: FastAPI, clients: int) -> None:
    HTTPEnvServer(
        FloorplanEnvironment,
        FloorplanAction,
        FloorplanObservation,
        max_concurrent_envs=clients,
        state_cls=FloorplanState,
    ).register_routes(app)
    app.router.routes[:] = [
        route for route in app.routes if getattr(route, "path", "") in KEPT_OPENENV_ROUTES
    ]

    @app.post("/reset")
    async def reset(asked: Reset | None = None) -> ResetResponse:
        """A design's first observation."""
        observation = FloorplanEnvironment().reset(**dict(asked or {}))
        return ResetResponse(**serialize_observation(observation))

    @app.post("/step", status_code=409)
    async def step() -> None:
        """Always refused: HTTP keeps no episode to step."""
        raise HTTPException(409, f"HTTP keeps no episode: {OVER_WS}")

    @app.post("/mcp")
    async def mcp() -> Any:
        """OpenEnv requires an answer in JSON-RPC here. There are no tools."""
        words = f"this server has no tools: {OVER_WS}"
        return JsonRpcResponse.error_response(JsonRpcErrorCode.METHOD_NOT_FOUND, words).model_dump()


def _add_page(app: FastAPI, greedy: Adviser) -> None:
    worker = ThreadPoolExecutor(1, "rivals")

    @lru_cache(maxsize=1_024)
    def scores(name: str) -> dict[str, float | None]:
        design = load_design(name)
        return {"greedy": score_of(greedy, Game.of(design)), "best_known": best_known(design)}

    @app.get("/rivals")
    async def rivals(task: Task, seed: Seed | None = None) -> dict[str, float | None]:
        """For a `task` and any `seed`, the scores of `greedy` and the `best_known`, or null."""
        name = task if seed is None else f"{task}:{seed}"
        return await asyncio.wrap_future(worker.submit(scores, name))

    html = _page_html()

    @app.get("/", include_in_schema=False)
    @app.get("/page/index.html", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(html)

    app.mount("/page", StaticFiles(directory=PAGE, check_dir=False))


def _page_html() -> str:
    """The page, with a button for each tier and the constants with which it forecasts scores."""
    r_overlap, _, viability = score.score_terms(violations=1, scaled_hpwl=0.0)
    weights = {
        "overlap": score.OVERLAP_WEIGHT,
        "hpwl": score.HPWL_WEIGHT,
        "area": score.AREA_WEIGHT,
        "placed": score.PLACED_WEIGHT,
        "packing": score.PACKING_WEIGHT,
        "compactness": score.COMPACTNESS_WEIGHT,
        "violation": 1 - r_overlap,
        "illegalViability": viability,
        "hpwlScale": score.hpwl_scale(die_width=1, die_height=0, total_weight=1),
    }
    text = TEMPLATE.read_text("utf-8")
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = templates.from_string(text)
    return template.render(tiers=TIERS, default_tier=DEFAULT_TIER, weights=weights)


def make_server(settings: ServerSettings, greedy: Adviser) -> uvicorn.Server:
    """A server ready to run. Every kernel is loaded, so that no client waits for a compiler."""
    for task in TIERS:
        FloorplanEnvironment().reset(task=task, seed=0)
    http, ws = bounded_protocols(settings.clients)
    config = uvicorn.Config(
        make_app(settings, greedy),
        http=http,
        ws=ws,
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # it would take longer than a step
        ws_ping_interval=20,
        # A client may block for as long as its model thinks, and answer no ping meanwhile.
        ws_ping_timeout=None,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)
