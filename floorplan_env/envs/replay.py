"""From a placement to the actions that play it, for imitation."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from floorplan_env.envs.engine import Engine
from floorplan_env.envs.exact.design_env import DesignEngine
from floorplan_env.envs.exact.problems import check_same_macros
from floorplan_env.envs.grid_engine import GridEngine
from floorplan_env.envs.options import ORIENTATION_SETS
from floorplan_env.errors import InputError
from floorplan_env.grader import grade
from floorplan_env.kernels.candidates.columns import LENGTH
from floorplan_env.kernels.exact.moves import share_of_shape
from floorplan_env.kernels.records import Array
from floorplan_env.model.breaches import ABUTTING
from floorplan_env.model.checks import check_type
from floorplan_env.model.design import pin_table
from floorplan_env.model.orientation import CODES, ORIENTATIONS, oriented
from floorplan_env.model.parts import Macro, Position
from floorplan_env.model.placement import Placement, on_design
from floorplan_env.model.relations import relations_of

MOST_DEAD_ENDS = 200  # in the search for an order in which the short list has every position


class Landings(NamedTuple):
    """The allowed whole-number actions of one step, and the outline that each gives."""

    actions: Array
    x: Array
    y: Array
    orientation: Array  # codes
    width: Array | float  # in orientation N


def actions_for(env: gym.Env[Any, Any], placement: Placement, nearest: bool) -> list[Any]:
    """See `floorplan_env.actions_for`."""
    check_type(Placement, "placement", placement)
    engine = getattr(getattr(env, "unwrapped", None), "_engine", None)
    if not isinstance(engine, GridEngine | DesignEngine) or not isinstance(env, gym.Env):
        kind = type(getattr(env, "unwrapped", env)).__name__
        raise InputError(f"a {kind} is no single environment of a tier, Design-v0 or Design-v1")
    if env.action_space != env.unwrapped.action_space:
        raise InputError(
            "a wrapper changes the actions; pass env.unwrapped, and convert its actions"
        )
    engine.require_started()
    start = engine.snapshot(0)
    if start.steps:
        raise InputError("the episode is under way; call reset() before actions_for")
    try:
        return Replay(engine, placement, nearest).actions()
    finally:
        _restore(engine, start)


def _restore(engine: Engine[Any], snapshot: Any) -> None:
    engine.restore([snapshot], engine.no_output)


class Replay:
    """Plays a placement in an engine's only episode, which has just begun."""

    def __init__(
        self, engine: GridEngine | DesignEngine, placement: Placement, nearest: bool
    ) -> None:
        self._engine = engine
        self._nearest = nearest
        design = engine.design(0)
        self._design = design
        check_same_macros(placement, design)
        self._placement = placement
        self._wanted = on_design(placement, design).macros
        self._mode = engine.options.action_mode
        self._offered = ORIENTATION_SETS[engine.options.orientations]
        self._picks = engine.options.order == "agent"
        self._macros = {row: design.macros[index] for row, index in engine.movable_rows(0).items()}
        for macro in self._macros.values():
            if macro.name not in self._wanted:
                raise InputError(f"the placement has no position for {macro.name!r}; complete it")
        pins = pin_table(design)
        off_centre = pins.node[pins.offset.any(axis=1) & (pins.node < len(design.macros))]
        self._off_centre = {design.macros[i].name for i in off_centre.tolist()}

    def actions(self) -> list[Any]:
        if self._mode in ("exact", "continuous"):
            return self._exact_actions()
        if self._picks and self._mode == "candidates":
            start = self._engine.snapshot(0)
            if (found := self._search_order()) is not None:
                return found
            _restore(self._engine, start)
            if self._nearest:
                return list(self._least_misses_first())
        return [action for row in self._macros for action in self._whole_number_actions(row)]

    def _step(self, action: Any) -> Any:
        engine: Engine[Any] = self._engine
        engine.commands[0] = engine.actions.index(action)
        engine.run(engine.no_output)
        return action

    def _equivalents(self, macro: Macro) -> list[str]:
        """The orientations that give the wanted outline, halo and pins, the wanted one first."""
        at = self._wanted[macro.name]
        if macro.name in self._off_centre or len(set(macro.halo)) > 1:
            return [at.orientation]
        size = at.width or macro.width, at.height or macro.height
        outline = oriented(*size, at.orientation)
        alike = [one for one in macro.orientations if oriented(*size, one) == outline]
        return [at.orientation, *alike]

    def _refuse(self, macro: Macro, remedy: str) -> InputError:
        at = self._wanted[macro.name]
        if reasons := grade(self._design, self._placement).reasons:
            remedy = f"on this episode's die and under its rules, {reasons[0]}; legalise it there"
        elif group := self._abutting_groups().get(macro.name):
            remedy = f"give an order in which each macro of {group} touches an earlier one"
        return InputError(
            f"no action puts {macro.name!r} at ({at.x:g}, {at.y:g}) as {at.orientation}; "
            f"{remedy}, or pass nearest=True for the nearest that does"
        )

    def _abutting_groups(self) -> dict[str, str]:
        """The title of each macro's."""
        return {
            self._design.macros[i].name: group.constraint.title
            for group in relations_of(self._design, ABUTTING)
            for i in group.macros
        }

    def _exact_actions(self) -> list[Any]:
        engine = self._engine
        assert isinstance(engine, DesignEngine)
        actions = []
        for row, macro in self._macros.items():
            at = self._wanted[macro.name]
            offered = [one for one in self._equivalents(macro) if one in self._offered]
            if not offered and not self._nearest:
                raise self._refuse(macro, 'use orientations="all"')
            o = self._offered.index(offered[0]) if offered else 0
            actions.append(self._step(self._exact_action(row, macro, at, o)))
            slack = self._design.tolerance + self._shrinkage(macro, at)
            if not self._nearest and self._misses(macro, self._landing())[0] > 2 * slack:
                raise self._refuse(macro, "a soft block must have the shape of exactly its area")
        return actions

    def _landing(self) -> Landings:
        assert isinstance(self._engine, DesignEngine)
        move = self._engine.moves_of(0)[-1:]
        return Landings(
            move["slot"], move["left"], move["bottom"], move["orientation"], move["width"]
        )

    def _shrinkage(self, macro: Macro, at: Position) -> float:
        """A soft block is played at exactly its area, so it may move within a larger outline."""
        if at.width is None or at.height is None:
            return 0.0
        return max(at.width, at.height) * max(0.0, 1 - math.sqrt(macro.area / at.width / at.height))

    def _exact_action(self, row: int, macro: Macro, at: Position, o: int) -> Any:
        engine = self._engine
        assert isinstance(engine, DesignEngine)
        size = at.width or macro.width, at.height or macro.height
        across, up = oriented(*size, at.orientation)
        die = self._design.die
        position = np.clip([(at.x + across / 2) / die.width, (at.y + up / 2) / die.height], 0, 1)
        aspect = share_of_shape(engine.loaded(0).slots[row], *size)
        if self._mode == "continuous":
            shares = [*position, (o + 0.5) / len(self._offered), aspect, *[0.0] * self._picks]
            return 2 * np.array(shares) - 1
        action = {"position": position, "orientation": o, "aspect": np.array([aspect])}
        return action | {"macro": row} if self._picks else action

    def _whole_number_actions(self, row: int) -> Iterator[Any]:
        macro = self._macros[row]
        if self._picks:
            yield self._step(self._pick(row))
        choices = self._choices(row)
        misses = self._misses(macro, choices)
        if misses.min() > 0 and not self._nearest:
            raise self._refuse(macro, 'use Design-v1 with action_mode="exact"')
        action: Any = int(choices.actions[misses.argmin()])
        if self._mode == "coordinates":
            action = np.array(np.unravel_index(action, self._engine.grid_shape)[::-1])
        yield self._step(action)

    def _pick(self, row: int) -> int:
        places = LENGTH if self._mode == "candidates" else math.prod(self._engine.grid_shape)
        return places + row

    def _choices(self, row: int) -> Landings:
        engine = self._engine
        if self._mode == "candidates" and isinstance(engine, DesignEngine):
            listed = engine.short_list(0, row)
            columns = (listed[key] for key in ("x", "y", "orientation", "width"))
            return Landings(np.arange(len(listed)), *columns)
        actions = np.flatnonzero(engine.action_masks()[0])
        cells = actions
        if self._mode == "candidates" and isinstance(engine, GridEngine):
            cells = engine.short_lists[0, actions]
        o, y, x = np.unravel_index(cells, engine.grid_shape)
        edges = engine.cell_edges(0)
        codes = np.array([CODES[one] for one in self._offered])
        return Landings(actions, edges[x], edges[y], codes[o], self._macros[row].width)

    def _misses(self, macro: Macro, choices: Landings) -> Array:
        """How far each choice leaves the macro from where it is wanted: 0 for those that do not."""
        at = self._wanted[macro.name]
        width = at.width or macro.width
        height = at.height or macro.height
        across, up = oriented(width, height, at.orientation)
        own_height = macro.area / choices.width if macro.aspect else height
        is_turned = choices.orientation % 2 == 1
        off_x = choices.x + np.where(is_turned, own_height, choices.width) / 2 - at.x - across / 2
        off_y = choices.y + np.where(is_turned, choices.width, own_height) / 2 - at.y - up / 2
        misses: Array = np.hypot(off_x, off_y) + abs(choices.width - width)
        misses[misses <= self._design.tolerance] = 0
        is_alike = np.isin(ORIENTATIONS, self._equivalents(macro))[choices.orientation]
        return misses + ~is_alike * min(width, height) / 2

    def _search_order(self) -> list[int] | None:
        """Depth first, for an order in which each macro's position is on its short list."""
        engine = self._engine
        path: list[tuple[int, int]] = []  # each macro's row, and its place on its list
        stack = [(engine.snapshot(0), self._listed_moves(set()))]
        failed: set[frozenset[int]] = set()
        while stack and len(failed) < MOST_DEAD_ENDS:
            _, moves = stack[-1]
            placed = {row for row, _ in path}
            move = next((one for one in moves if placed | {one[0]} not in failed), None)
            if move is None:
                failed.add(frozenset(placed))
                stack.pop()
                del path[-1:]
                if stack:
                    _restore(engine, stack[-1][0])
                continue
            self._step(self._pick(move[0]))
            self._step(move[1])
            path.append(move)
            if len(path) == len(self._macros):
                return [action for row, place in path for action in (self._pick(row), place)]
            stack.append((engine.snapshot(0), self._listed_moves(placed | {move[0]})))
        return None

    def _least_misses_first(self) -> Iterator[int]:
        """At each step, the waiting macro whose list comes nearest to its position."""
        waiting = dict(self._macros)
        while waiting:
            misses = {
                row: self._misses(one, self._choices(row)).min() for row, one in waiting.items()
            }
            row = min(misses, key=misses.__getitem__)
            del waiting[row]
            yield from self._whole_number_actions(row)

    def _listed_moves(self, placed: set[int]) -> Iterator[tuple[int, int]]:
        """The waiting macros whose positions are listed now, each with its place on its list."""
        for row, macro in self._macros.items():
            if row not in placed:
                misses = self._misses(macro, self._choices(row))
                if misses.min() == 0:
                    yield row, int(misses.argmin())
