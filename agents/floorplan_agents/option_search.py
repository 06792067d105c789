"""Choosing a policy's order, grid and orientations on a real design, by playing episodes.

The order alone can change the wirelength several times over, and no one order suits all designs:
`connected` usually gives shorter wires, and `area` runs into fewer dead ends.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from floorplan_agents.deadline import Deadline
from floorplan_agents.env_options import EXACT_ENV, env_of
from floorplan_agents.protocols import EnvOptions
from floorplan_env import Design, Placement
from floorplan_env.envs.grid import default_cells, finer_grids
from floorplan_env.envs.options import ORIENTATION_SETS, usual_order
from floorplan_env.measures import Rank, rank
from floorplan_env.model.design import pin_table

# With no deadline, how many actions the further episodes may offer in all: first in search of a
# better placement, and then in search of any legal one. Greedy takes a few nanoseconds for each.
ACTIONS_TO_IMPROVE = 400_000_000
ACTIONS_TO_BE_LEGAL = 4_000_000_000


class PlayedEpisode(NamedTuple):
    options: EnvOptions
    placement: Placement
    rank: Rank


def best_of(episodes: list[PlayedEpisode]) -> PlayedEpisode:
    return min(episodes, key=lambda episode: episode.rank)


def should_search(design: Design, options: EnvOptions, tuned: bool = False) -> bool:
    """Never with a stated order or a draft, and on a generated design only if `tuned`."""
    return options.keys().isdisjoint(("order", "draft")) and (tuned or not design.generated)


class OptionSearch:
    """Plays episodes under `options` and choices for those that it leaves out.

    `play` gives an episode's placement. The episodes so far are in `episodes`.
    """

    def __init__(
        self,
        play: Callable[[EnvOptions], Placement],
        design: Design,
        objective: str,
        options: EnvOptions,
        deadline: Deadline,
    ) -> None:
        self._play = play
        self._design = design
        self._objective = objective
        self._options = options
        self._deadline = deadline
        self._orders = list(dict.fromkeys([usual_order(design), "connected", "area"]))
        self._actions_spent = 0
        self._longest_seconds = 0.0
        self.episodes: list[PlayedEpisode] = []

    @property
    def _is_legal(self) -> bool:
        return any(episode.rank.legal for episode in self.episodes)

    def until_legal(self) -> None:
        """Play the usual order, and the other only after a dead end."""
        for order in self._orders:
            if not self._is_legal:
                self._try({"order": order})

    def improve(self) -> None:
        """Play each order, and go on to finer grids and more orientations as the budget allows."""
        usual, *finer = self._action_spaces
        for order in self._orders:
            self._try(usual | {"order": order})
        for space in finer:
            for order in self._promising_orders():
                if self._reserve_actions(space):
                    self._try(space | {"order": order})

    def pack_tightly(self) -> None:
        """If all had dead ends, play for the score, whose area term packs macros into a corner."""
        if "objective" in self._options or self._objective == "score":
            return
        usual, *finer = self._action_spaces
        packing = {"objective": "score", "order": "area"}
        for space in (usual, *finer):
            if not self._is_legal and (space is usual or self._reserve_actions(space)):
                self._try(space | packing)

    def _try(self, choices: EnvOptions) -> None:
        if self.episodes and self._deadline.left < self._longest_seconds:
            return
        options = {"objective": self._objective} | self._options | choices
        began = self._deadline.elapsed
        placement = self._play(options)
        self.episodes.append(PlayedEpisode(options, placement, rank(placement, self._objective)))
        self._longest_seconds = max(self._longest_seconds, self._deadline.elapsed - began)

    def _promising_orders(self) -> list[str]:
        """The best episode's order, and one that has had only dead ends so far."""
        best = best_of(self.episodes).options["order"]
        legal = {episode.options["order"] for episode in self.episodes if episode.rank.legal}
        return [best, *(order for order in self._orders if order != best and order not in legal)]

    def _reserve_actions(self, space: EnvOptions) -> bool:
        """Count an episode's actions as spent, or give False if they would pass the limit."""
        limit = ACTIONS_TO_IMPROVE if self._is_legal else ACTIONS_TO_BE_LEGAL
        movable = sum(macro.fixed is None for macro in self._design.macros)
        actions = movable * _actions_per_step(space)
        if not self._deadline.limited and self._actions_spent + actions > limit:
            return False
        self._actions_spent += actions
        return True

    @cached_property
    def _action_spaces(self) -> list[EnvOptions]:
        """Pairs of a grid and orientations: the default, then the others from small to large."""
        design = self._design
        options = self._options
        if env_of(options) == EXACT_ENV:  # whose macros land between the cells anyway
            return [{}]
        grids = [default_cells(design), *finer_grids(design)]
        if "grid" in options:
            grids = [options["grid"]]
        usual, fullest = _orientation_sets(design)
        usual = options.get("orientations", usual)
        fullest = options.get("orientations", fullest)
        spaces = [{"grid": grids[0], "orientations": usual}]
        if fullest != usual:
            spaces.append({"grid": grids[0], "orientations": fullest})
        return spaces + [{"grid": grid, "orientations": fullest} for grid in grids[1:]]


def _actions_per_step(space: EnvOptions) -> int:
    size: int = space["grid"] ** 2 * len(ORIENTATION_SETS[space["orientations"]])
    return size


def _orientation_sets(design: Design) -> tuple[str, str]:
    """The default if every macro can play it, and the smallest set that reaches all wirelengths."""
    allowed = [set(macro.orientations) for macro in design.macros if macro.fixed is None]
    covering = "flip" if set().union(*allowed) <= set(ORIENTATION_SETS["flip"]) else "all"
    if any(own.isdisjoint(ORIENTATION_SETS["rotate"]) for own in allowed):
        return covering, covering
    pins = pin_table(design)
    mirroring_moves_pins = pins.offset[pins.node < len(design.macros)].any()
    can_mirror = any(own.difference(ORIENTATION_SETS["rotate"]) for own in allowed)
    return "rotate", covering if mirroring_moves_pins and can_mirror else "rotate"
