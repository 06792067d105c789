"""What things cost in units of work, from a design's size alone."""

import floorplan_env as fe
from floorplan_env.model.design import derived, pin_table

USUAL_BODIES = 45  # of a `soc` design, for which options state their work


def pins(design: fe.Design) -> int:
    return len(pin_table(design).node)


def bodies(design: fe.Design) -> int:
    return len(design.macros) + len(design.clusters)


def reading(design: fe.Design) -> int:
    """To grade and time one placement."""
    return 1_000 + 12 * bodies(design) + pins(design) // 3


def setting_up(design: fe.Design) -> int:
    """A search's tables, and the judging of its result."""
    return 3 * reading(design) + pins(design)


def episode(design: fe.Design, steps: int) -> int:
    """To make a sub-environment and play it."""
    return 8 * reading(design) + 3 * pins(design) + 400 * steps


def move(design: fe.Design, routed: bool = False) -> float:
    """One of the timed annealer's, which looks at a body's pins and at every macro."""
    degree = pins(design) / bodies(design)
    return (0.4 + 0.1 * degree + 0.004 * len(design.macros)) * (2 if routed else 1)


def scaled(work: int, design: fe.Design) -> int:
    """The work that gives each body as many moves as `work` does on a `soc` design."""
    return derived(design, setting_up) + round(work * max(0.2, derived(design, _scale)))


def _scale(design: fe.Design) -> float:
    return move(design) * bodies(design) / USUAL_BODIES
