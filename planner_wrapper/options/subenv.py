"""Sub-environments: some macros and a region, with the rest of a placement held still."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

import floorplan_env as fe
from floorplan_env.envs.registration import env_id
from floorplan_env.errors import InputError, errors_prefixed, suggestion
from floorplan_env.model.checks import check_type, tuple_of
from floorplan_env.model.design import constrained_macros
from floorplan_env.model.fences import uncovered


class SubProblem:
    """Some macros of a placement, as a `design` of their own with the rest fixed.

    That design is blocked outside the region.
    """

    def __init__(
        self, placement: fe.Placement, macros: Iterable[str], region: Sequence[float] | None = None
    ) -> None:
        check_type(fe.Placement, "placement", placement)
        whole = placement.design
        chosen = _chosen(whole, macros)
        self.whole = placement
        self.macros = chosen
        held = (_held(m, placement.macros.get(m.name), m.name in chosen) for m in whole.macros)
        kept = tuple(macro for macro in held if macro)
        absent = {m.name for m in whole.macros} - {m.name for m in kept}
        points = (
            fe.Terminal(c.name, at.x + c.width / 2, at.y + c.height / 2)
            for c in whole.clusters
            if (at := placement.clusters.get(c.name))
        )
        self.design = replace(
            whole,
            macros=kept,
            nets=_without(whole.nets, absent) if absent else whole.nets,
            clusters=tuple(c for c in whole.clusters if c.name not in placement.clusters),
            terminals=(*points, *whole.terminals),
            blockages=whole.blockages + _around(region, whole.die),
            constraints=_among(whole, absent),
            contest=None if absent else whole.contest,
            intent=None,
            _source=None,
        )

    def merged(self, part: fe.Placement) -> fe.Placement:
        """The whole placement, with those of the macros that `part` places where it has them."""
        check_type(fe.Placement, "the placement", part)
        placed = {name: at for name, at in part.macros.items() if name in self.macros}
        whole = self.whole
        return fe.Placement(
            whole.design, {**whole.macros, **placed}, {**part.clusters, **whole.clusters}
        )


class SubEnvironment(gym.Wrapper[Any, Any, Any, Any]):
    """`Design-v0` on a part of a placement."""

    def __init__(self, env: gym.Env[Any, Any], part: SubProblem) -> None:
        super().__init__(env)
        self._part = part
        self.design = part.design

    def action_masks(self) -> Any:
        return self.env.get_wrapper_attr("action_masks")()

    def merged(self, placement: fe.Placement | None = None) -> fe.Placement:
        """The whole placement, with what this episode has placed, or with a placer's result."""
        return self._part.merged(placement or self.env.get_wrapper_attr("placement"))


def sub_environment(
    placement: fe.Placement,
    macros: Iterable[str],
    region: Sequence[float] | None = None,
    **env_options: Any,
) -> SubEnvironment:
    """An environment that places these macros inside `region`, which is (x, y, width, height).

    The other macros stand fixed where the placement has them, and those that it lacks are absent.
    `env_options` are those of `Design-v0`.

    After an episode, `env.merged()` gives the whole placement. A placer can instead work on
    `env.design`, and pass its result to `env.merged`. Fences, halos, blockages and constraints
    hold, soft blocks keep their shapes, and placed clusters become terminals. The part has no
    intent, and its `area` counts only its own macros, so judge the merged placement.
    """
    if "design" in env_options:
        raise InputError("a sub-environment's design is that of its placement; leave out design")
    part = SubProblem(placement, macros, region)
    return SubEnvironment(gym.make(gym.spec(env_id(None)), design=part.design, **env_options), part)


def _chosen(design: fe.Design, names: Iterable[str]) -> frozenset[str]:
    if isinstance(names, str) or not (chosen := frozenset(tuple_of(str, "macros", names))):
        raise InputError(f"macros is {names!r:.60}; give a list of one or more macros' names")
    macros = {macro.name: macro for macro in design.macros}
    for name in sorted(chosen):
        if name not in macros:
            raise InputError(f"no macro is named {name!r}{suggestion(name, list(macros))}")
        if macros[name].fixed:
            raise InputError(f"the macro {name!r} is fixed; leave it out of those to place")
    return chosen


def _held(macro: fe.Macro, at: fe.Position | None, chosen: bool) -> fe.Macro | None:
    """The macro in the sub-problem: movable, fixed, or None. A soft block keeps its shape."""
    if macro.fixed or at is None:
        return macro if macro.fixed or chosen else None
    width = at.width or macro.width
    height = at.height or macro.height
    if chosen:
        return replace(macro, width=width, height=height)
    fixed = fe.Position(at.x, at.y, at.orientation)
    return replace(
        macro, width=width, height=height, fixed=fixed, soft_area=None, aspect=None, fence=None
    )


def _among(design: fe.Design, absent: set[str]) -> tuple[fe.Constraint, ...]:
    """Its constraints on the macros that are there. An array or abutting group needs them all."""
    kept = []
    for constraint, members in constrained_macros(design):
        names = tuple(name for i in members if (name := design.macros[i].name) not in absent)
        if len(names) == len(members):
            kept.append(constraint)
        elif len(names) >= constraint.FEWEST and not isinstance(
            constraint, fe.MacroArray | fe.Abutting
        ):
            kept.append(replace(constraint, macros=names))
    return tuple(kept)


def _without(nets: tuple[fe.Net, ...], absent: set[str]) -> tuple[fe.Net, ...]:
    left = ((net, tuple(pin for pin in net.pins if pin.node not in absent)) for net in nets)
    return tuple(
        net if len(pins) == len(net.pins) else replace(net, pins=pins) for net, pins in left if pins
    )


def _around(region: Sequence[float] | None, die: fe.Die) -> tuple[fe.Blockage, ...]:
    """Blockages that cover all of the die outside the region."""
    if region is None:
        return ()
    if isinstance(region, str) or not isinstance(region, Iterable) or len(region) != 4:
        raise InputError(f"region is {region!r:.60}; give (x, y, width, height)")
    with errors_prefixed("region"):
        box = fe.Blockage(*region)
    if not (-box.width < box.x < die.width and -box.height < box.y < die.height):
        raise InputError(f"the region {tuple(region)} lies off the die; give one on it")
    corner = np.array([[box.x, box.y]])
    low, high = uncovered(corner, corner + np.array([box.width, box.height]), die)
    return tuple(fe.Blockage(*row) for row in np.hstack([low, high - low]).tolist())
