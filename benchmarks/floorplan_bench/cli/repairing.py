"""The `legalise` and `compact` commands."""

import math
from collections.abc import Callable
from typing import Annotated

import floorplan_env as fe
from floorplan_bench.cli.delivery import Delivery
from floorplan_bench.cli.options import (
    PLACEMENT,
    DesignName,
    Json,
    Only,
    Outputs,
)
from floorplan_bench.cli.results import report_grade
from floorplan_bench.cli.shaping import shaped
from floorplan_env.loading import Shaping


def _repairing(name: str, summary: str) -> Callable[..., None]:
    """The command for this function of `floorplan_agents.repair`."""

    def command(
        source: DesignName,
        placement: Annotated[str, PLACEMENT],
        shaping: Shaping,
        out: Outputs = None,
        only: Only = None,
        as_json: Json = False,
    ) -> None:
        from floorplan_agents import repair
        from floorplan_agents.feasibility import check_fits

        design = fe.load_design(source, **shaping)
        before = fe.load_placement(placement, design)
        delivery = Delivery(out, source, design, [placement])
        check_fits(fe.Placement(design, {}))
        after = getattr(repair, name)(before, movable=only or None)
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
