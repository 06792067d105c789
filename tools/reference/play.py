"""The reference page for the window's keys, saved games, and the server's messages and routes."""

import inspect
from collections.abc import Iterator

from pydantic import BaseModel

from floorplan_agents.advice import adviser
from floorplan_agents.baselines import GreedyPolicy
from floorplan_env.game.record import SavedExactGame, SavedGame, SavedRefinement
from floorplan_env.play.keys import EVERY_KIND, GROUPS
from floorplan_env.server import messages
from floorplan_env.server.app import make_app
from floorplan_env.server.settings import ServerSettings
from reference import table

MODELS: dict[str, type[BaseModel]] = {
    "Reset": messages.Reset,
    "Step": messages.FloorplanAction,
    "Observation": messages.FloorplanObservation,
    "State": messages.FloorplanState,
}


def play_page() -> Iterator[str]:
    yield "# Keys, saved games and the server"
    yield "## Keys"
    yield "These are the keys of [the window](../play.md)."
    for title, bindings in GROUPS.items():
        rows = ((binding.shown, binding.does, _games(binding.kinds)) for binding in bindings)
        yield table(("Keys", title, "Games"), rows)

    yield "## Saved games"
    for kind in (SavedGame, SavedExactGame, SavedRefinement):
        yield inspect.getdoc(kind) or ""

    yield "## Server messages"
    yield inspect.getdoc(messages) or ""
    for title, model in MODELS.items():
        yield f"### {title}"
        yield inspect.getdoc(model) or ""
        yield table(("Field", "Meaning"), _described_fields(model))

    yield "## Server routes"
    yield table(("Route", "Gives"), _routes())


def _games(kinds: tuple[str, ...]) -> str:
    return "all" if kinds == EVERY_KIND else ", ".join(kinds)


def _described_fields(model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    for name, field in model.model_fields.items():
        if not field.exclude:
            yield f"`{name}`", field.description or ""


def _routes() -> Iterator[tuple[str, str]]:
    """Those in the server's own `/openapi.json`, each with the first line of its description."""
    app = make_app(ServerSettings(), adviser(GreedyPolicy()))
    yield "`GET /`", "The page, whose files are under `/page/`."
    yield "`GET /openapi.json`", "The routes below, with their parameters."
    for path, methods in app.openapi()["paths"].items():
        for method, operation in methods.items():
            yield f"`{method.upper()} {path}`", operation["description"].strip().splitlines()[0]
