"""The engine of the tiers and of `Design-v0`, whose actions are cells of a grid."""

import math
from collections.abc import Sequence

import numpy as np

from floorplan_env.cells.placer import cluster_positions
from floorplan_env.envs import spaces, tables
from floorplan_env.envs.engine import Engine, check_memory
from floorplan_env.envs.grid import make_grid
from floorplan_env.envs.options import ORIENTATION_SETS, Options
from floorplan_env.envs.snapshot import Snapshot
from floorplan_env.envs.stages import STAGES, Batch, ShortList
from floorplan_env.envs.tables import NO_OUTPUT
from floorplan_env.kernels.candidates.columns import LENGTH
from floorplan_env.kernels.records import (
    EPISODE,
    PREPARE,
    REPLAY,
    Array,
    Output,
    Rules,
    State,
    Work,
)
from floorplan_env.loading import load_design
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Geometry
from floorplan_env.model.placement import Placement


class GridEngine(Engine[Options]):
    """Runs `count` episodes through the stages of `envs.stages`."""

    no_output = NO_OUTPUT
    actions: spaces.Actions
    step_keys: tuple[str, ...] = ()
    final_keys: tuple[str, ...] = ()
    _rules: Rules
    _state: State

    def __init__(self, options: Options, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        self.grid = make_grid(options.design, options.grid)
        shape = len(ORIENTATION_SETS[options.orientations]), self.grid.y.cells, self.grid.x.cells
        every_field = spaces.fields(options, shape)
        self.fields = {key: every_field[key] for key in options.obs_keys}

        sizes = {key: math.prod(field.shape) for key, field in self.fields.items()}
        self._rules = tables.make_rules(options, self.grid)
        source = tables.make_source(options.start)
        state_specs = tables.state_specs(self._rules, source, count, sizes)
        lists_shape = (count if ShortList.is_needed(options) else 0, LENGTH)
        check_memory(
            self.observation_specs((count,)), state_specs | {"lists": (lists_shape, np.int64)}
        )
        self._state = tables.make_state(state_specs)
        self.grid_shape = shape
        self.short_lists = np.zeros(lists_shape, np.int64)
        self.actions = spaces.Actions(options.action_mode, shape, self.short_lists)
        self._shares = [
            (tables.make_scratch(self._rules, source), one) for one in self._share_out()
        ]
        self.commands[:] = PREPARE
        self._designs: dict[int, tuple[int, Design]] = {}  # by environment: a seed and its design
        self._finished: dict[int, Geometry] = {}

        scratch, _ = self._shares[0]
        batch = Batch(
            options=options,
            size=count,
            rules=self._rules,
            state=self._state,
            scratch=scratch,
            design_of=self._design,
            short_lists=self.short_lists,
            optimal_scores=np.zeros(count),
            finished=self._finished,
        )
        stages = [stage(batch) for stage in STAGES if stage.is_needed(options)]
        self._entries = [stage.entry for stage in stages]
        self.step_keys = tuple(key for stage in stages for key in stage.step_info)
        self.final_keys = tuple(key for stage in stages for key in stage.final_info)
        # An array for each field of the kernel's episodes, and for each key of `info`.
        self.episodes = {key: self._state.episodes[key] for key in EPISODE.names or ()}
        for stage in stages:
            self.episodes |= stage.step_info | stage.final_info
        self._run_share(NO_OUTPUT, scratch, Work(self.commands, 0, 1))

    def design(self, e: int) -> Design:
        if self.options.generates:
            self.require_started()
        return self._design(e)

    def _design(self, e: int) -> Design:
        if self.options.generates is None:
            return self.options.design
        seed = int(self.episodes["design_seed"][e])
        if e not in self._designs or self._designs[e][0] != seed:
            name = f"{self.options.generates.name}:{seed}"
            self._designs[e] = seed, load_design(name, intent=self.options.design.intent)
        return self._designs[e][1]

    def slots(self, e: int) -> Array:
        """The kernel's rows for the movable macros, in the order of placing."""
        return self._state.designs.slots[e if self._rules.varies else 0, self._rules.fixed :]

    def movable_rows(self, e: int) -> dict[int, int]:
        """For each movable macro's row of the observations, its place in the design."""
        return dict(enumerate(self.slots(e)["macro"].tolist(), self._rules.fixed))

    def cell_edges(self, e: int) -> Array:
        """Where each column, or each row, begins."""
        return self.grid.x.edges

    def footprints(self, e: int) -> Array:
        """The cells that each of `slots` covers: upright, then turned."""
        return self._state.designs.footprints[e if self._rules.varies else 0, self._rules.fixed :]

    def placement(self, e: int) -> Placement:
        design = self.design(e)
        clusters = self.options.start.clusters
        if clusters and self.episodes["done"][e]:
            clusters = cluster_positions(design, self._finished[e])
        return Placement(
            design, tables.placed_macros(design, self._rules, self._state, e), clusters
        )

    def snapshot(self, e: int) -> Snapshot:
        self.require_started()
        episode = self._state.episodes[e]
        actions = self._state.moves["action"][e, self._rules.fixed : episode["cursor"]]
        seed = int(episode["design_seed"])
        stream = int(episode["stream"])
        return Snapshot(self.options.task, seed, stream, tuple(actions.tolist()))

    def restore(self, snapshots: Sequence[Snapshot], output: Output) -> None:
        """Replay each snapshot inside the kernel, after checking them all."""
        self._check_snapshots(snapshots, Snapshot)
        first = self._rules.fixed
        for snapshot in snapshots:
            snapshot.check(
                self.options.task, self._state.moves.shape[1] - first, self.actions.cells
            )
        for e, snapshot in enumerate(snapshots):
            episode = self._state.episodes[e]
            stop = first + len(snapshot.actions)
            episode["design_seed"] = snapshot.design_seed
            episode["stream"] = snapshot.stream
            episode["cursor"] = stop
            self._state.moves["action"][e, first:stop] = snapshot.actions
        self.commands[:] = REPLAY
        self.run(output)
        self.started = True
