"""The `legalise` and `compact` commands."""

import math
from collections.abc import Callable
from typing import Annotated

from typer import Option

import floorplan_env as fe
from floorplan_cli.delivery import Delivery
from floorplan_cli.options import (
    PLACEMENT,
    DesignName,
    Json,
    Only,
    Outputs,
)
from floorplan_cli.output import tell
from floorplan_cli.results import report_grade
from floorplan_cli.shaping import shaped
from floorplan_env.formats.lefdef.margins import with_margins
from floorplan_env.loading import Shaping
from floorplan_env.model.placement import on_design

Seconds = Annotated[
    float | None,
    Option(help="The most time to take.", show_default="no limit, and the same result every time"),
]


def _nothing_legal(seconds: float | None, restricted: bool) -> str:
    remedies = ["more --seconds"] if seconds else []
    remedies += ["more macros in --only"] if restricted else []
    remedies += ["more room", "`floorplan place --start`"]
    return (
        "No legal placement was found, so this is the one with the fewest violations; "
        f"try {', '.join(remedies[:-1])}, or {remedies[-1]}."
    )


def _repairing(name: str, summary: str) -> Callable[..., None]:
    """The command for this function of `floorplan_agents.repair`."""

    def command(
        source: DesignName,
        placement: Annotated[str, PLACEMENT],
        shaping: Shaping,
        out: Outputs = None,
        only: Only = None,
        seconds: Seconds = None,
        as_json: Json = False,
    ) -> None:
        from floorplan_agents import repair
        from floorplan_agents.feasibility import check_fits

        design = fe.load_design(source, **shaping)
        before = fe.load_placement(placement, design)
        delivery = Delivery(out, source, design, [placement])
        check_fits(fe.Placement(design, {}))
        start = with_margins(before) if name == "compact" else before
        after = getattr(repair, name)(start, movable=only or None, seconds=seconds)
        after = on_design(after, design)
        if not fe.grade(design, after).legal:
            tell(_nothing_legal(seconds, bool(only)))
        pairs = [(at, after.macros[m]) for m, at in before.macros.items() if m in after.macros]
        movement = math.fsum(abs(a.x - b.x) + abs(a.y - b.y) for a, b in pairs)
        moved = sum(a != b for a, b in pairs)
        report_grade(source, delivery.write(after), as_json, moved=moved, movement=movement)

    command.__name__, command.__doc__ = name, summary
    return shaped(command)


legalise = _repairing(
    "legalise", "Remove a placement's violations, moving its macros as little as it can."
)
compact = _repairing(
    "compact", "Slide a legal placement's macros left and down until none can go further."
)
