"""The draft: an analytical placement of all macros at once, which a policy or a search improves.

- `tables` turns a design into bodies and nets, and a finished draft into a placement.
- `relaxation` is the kernel, over the arrays of `draft_records` and the constants of `schedule`.
- `descent` starts and paces one run of it, and `placer` legalises the result.
"""

from floorplan_agents.drafting.placer import (
    DraftPlacer,
    annealing_start,
    best_drafts,
    draft,
    is_draftable,
    outward_order,
)

__all__ = [
    "DraftPlacer",
    "annealing_start",
    "best_drafts",
    "draft",
    "is_draftable",
    "outward_order",
]
