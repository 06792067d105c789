"""The engine under every environment: a batch of episodes, and the calls that advance them."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Any

import numpy as np

from floorplan_env.cells.placer import cluster_positions
from floorplan_env.envs import spaces, tables
from floorplan_env.envs.grid import make_grid
from floorplan_env.envs.memory import ArraySpecs, sizes_in_bytes
from floorplan_env.envs.options import ORIENTATION_SETS, Options
from floorplan_env.envs.snapshot import Snapshot
from floorplan_env.envs.stages import STAGES, Batch, ShortList
from floorplan_env.envs.tables import NO_OUTPUT
from floorplan_env.errors import EpisodeError, InputError
from floorplan_env.kernels.candidates.columns import LENGTH
from floorplan_env.kernels.records import (
    EPISODE,
    OBSERVE,
    PREPARE,
    REPLAY,
    RESET,
    RESTART,
    Array,
    Output,
    Scratch,
    Work,
)
from floorplan_env.limits import MAX_BATCH_BYTES, MAX_SEED
from floorplan_env.loading import load_design
from floorplan_env.model.design import Design
from floorplan_env.model.geometry import Geometry
from floorplan_env.model.intent import Intent
from floorplan_env.model.placement import Placement

Observation = dict[str, Array]

_POSITIONS = {key: index for index, key in enumerate(Output._fields)}


def output_of(observation: Observation) -> Output:
    """The flat views through which the kernel fills an observation."""
    output = list(NO_OUTPUT)
    for key, array in observation.items():
        output[_POSITIONS[key]] = array.ravel()
    return tuple.__new__(Output, output)


def new_observation(specs: ArraySpecs) -> tuple[Observation, Output]:
    """Arrays for an observation that nothing else refers to, and the kernel's views of them."""
    observation = {}
    for key, (shape, dtype) in specs.items():
        observation[key] = np.empty(shape, dtype)
    return observation, output_of(observation)


def _check_memory(observations: ArraySpecs, state: ArraySpecs) -> None:
    sizes = sizes_in_bytes(observations)
    largest = max(sizes, key=sizes.__getitem__)
    for what, total, remedy in (
        ("observations", sum(sizes.values()), f", a coarser grid, or obs_keys without {largest!r}"),
        ("episodes", sum(sizes_in_bytes(state).values()), ""),
    ):
        if total > MAX_BATCH_BYTES:
            raise InputError(
                f"a batch of {what} would take {total / 2**30:,.1f} GiB, past the limit of 4 GiB; "
                f"use fewer environments{remedy}"
            )


class Engine:
    """Runs `count` episodes through the stages of `envs.stages`, and checks all their input."""

    def __init__(self, options: Options, count: int = 1, threads: int = 1) -> None:
        self.options = options
        self.count = count
        self.threads = threads
        self.started = False
        self.grid = make_grid(options.design, options.grid)
        shape = len(ORIENTATION_SETS[options.orientations]), self.grid.y.cells, self.grid.x.cells
        every_field = spaces.fields(options, shape)
        self.fields = {key: every_field[key] for key in options.obs_keys}

        sizes = {key: math.prod(field.shape) for key, field in self.fields.items()}
        self._rules = tables.make_rules(options, self.grid)
        source = tables.make_source(options.start)
        state_specs = tables.state_specs(self._rules, source, count, sizes)
        lists_shape = (count if ShortList.is_needed(options) else 0, LENGTH)
        _check_memory(
            self.observation_specs((count,)), state_specs | {"lists": (lists_shape, np.int64)}
        )
        self._state = tables.make_state(state_specs)
        short_lists = np.zeros(lists_shape, np.int64)
        self.actions = spaces.Actions(options.action_mode, shape, short_lists)
        self.commands = np.full(count, PREPARE, np.int64)

        # Each thread has its own working memory, and its share of the environments.
        bounds = np.linspace(0, count, min(threads, count) + 1).astype(int).tolist()
        self._shares = [
            (tables.make_scratch(self._rules, source), Work(self.commands, *span))
            for span in pairwise(bounds)
        ]
        self._pool: tuple[int, ThreadPoolExecutor] | None = None  # after the id of its process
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
            short_lists=short_lists,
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

    def with_intent(self, intent: Intent) -> "Engine":
        """This engine if it has that intent, or else a new one, which needs a reset."""
        own = self.options.design.intent
        if intent is own or intent == own:
            return self
        engine = Engine(self.options.with_intent(intent), self.count, self.threads)
        engine.episodes["stream"][:] = self.episodes["stream"]
        engine.started = self.started
        self.close()
        return engine

    def __reduce__(self) -> tuple[Any, ...]:
        snapshots = [self.snapshot(e) for e in range(self.count)] if self.started else None
        return Engine, (self.options, self.count, self.threads), snapshots

    def __setstate__(self, snapshots: list[Snapshot]) -> None:
        self.restore(snapshots, NO_OUTPUT)

    def observation_specs(self, batch: tuple[int, ...]) -> ArraySpecs:
        """The arrays of an observation, with these leading dimensions."""
        return {key: (batch + field.shape, field.dtype) for key, field in self.fields.items()}

    def run(self, output: Output) -> None:
        """Carry out `commands`, which hold checked actions or the kernel's own commands."""
        if len(self._shares) == 1:
            scratch, work = self._shares[0]
            for entry in self._entries:  # as `_run_share` does, without the cost of a call
                entry(self._rules, self._state, scratch, output, work)
            return
        if self._pool is None or self._pool[0] != os.getpid():  # threads do not survive a fork
            self._pool = os.getpid(), ThreadPoolExecutor(len(self._shares) - 1, "floorplan")
        _, pool = self._pool
        others = [pool.submit(self._run_share, output, *share) for share in self._shares[1:]]
        try:
            self._run_share(output, *self._shares[0])
        finally:
            wait(others)
        for other in others:
            other.result()  # a user's term may have raised

    def _run_share(self, output: Output, scratch: Scratch, work: Work) -> None:
        for entry in self._entries:
            entry(self._rules, self._state, scratch, output, work)

    def close(self) -> None:
        if self._pool is not None:
            self._pool[1].shutdown(wait=False)
            self._pool = None

    def require_started(self) -> None:
        if not self.started:
            raise EpisodeError("the environment has not been reset; call reset() first")

    def reset(
        self,
        seeds: Sequence[int | None] | None,
        entropy: Callable[[], np.random.Generator],
        output: Output,
        chosen: Array | None = None,
    ) -> None:
        """Begin new episodes. A seed names a design, and also the stream of those after it."""
        if chosen is not None and not chosen.all():
            self.require_started()
        if not self.started and (seeds is None or None in seeds):
            streams = entropy().integers(MAX_SEED, size=self.count, dtype=np.uint64)
            self.episodes["stream"][:] = streams
        self.commands[:] = RESET if chosen is None else np.where(chosen, RESET, OBSERVE)
        for e, seed in enumerate(seeds or ()):
            if seed is not None and self.commands[e] == RESET:
                self.episodes["stream"][e] = self.episodes["design_seed"][e] = seed
                self.commands[e] = RESTART
        self.run(output)
        self.started = True

    def action_masks(self) -> Array:
        self.require_started()
        if self.count * self.actions.count > MAX_BATCH_BYTES:
            raise InputError(
                "a batch of masks would be past the limit of 4 GiB; "
                "use fewer environments or a coarser grid"
            )
        masks = np.empty((self.count, self.actions.count), np.int8)
        self.commands[:] = OBSERVE
        self.run(NO_OUTPUT._replace(action_mask=masks.ravel()))
        return masks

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
        if not isinstance(snapshots, list | tuple) or len(snapshots) != self.count:
            raise InputError(f"restore needs what snapshot() gave: {self.count} snapshots")
        first = self._rules.fixed
        for snapshot in snapshots:
            if not isinstance(snapshot, Snapshot):
                raise InputError(f"{snapshot!r:.60} is not a snapshot; pass what snapshot() gave")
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
