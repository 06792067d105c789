"""What all environments' engines share: a batch of episodes, and the calls that advance it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import gymnasium as gym
import numpy as np

from floorplan_env.envs.memory import ArraySpecs, sizes_in_bytes
from floorplan_env.envs.options import check_names
from floorplan_env.envs.rendering import Refinement
from floorplan_env.envs.spaces import ObservationField
from floorplan_env.errors import EpisodeError, InputError
from floorplan_env.kernels.records import OBSERVE, RESET, RESTART, Array, Work
from floorplan_env.limits import MAX_BATCH_BYTES, MAX_SEED
from floorplan_env.model.design import Design
from floorplan_env.model.intent import Intent
from floorplan_env.model.placement import Placement

Observation = dict[str, Array]
Output = Any  # a kernel's flat views of an observation


class EngineOptions(Protocol):
    @property
    def intent(self) -> Intent | None: ...

    def with_intent(self, intent: Intent) -> Self: ...


OptionsT = TypeVar("OptionsT", bound=EngineOptions)


class ActionSet(Protocol):
    """An action space, and the way from its members to the kernel's commands."""

    count: int  # the length of a mask

    def space(self) -> gym.Space[Any]: ...

    def index(self, action: Any) -> int: ...

    def indices(self, actions: Any, batch: tuple[int, ...]) -> Array: ...


def check_memory(observations: ArraySpecs, state: ArraySpecs) -> None:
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


class Engine(ABC, Generic[OptionsT]):
    """Runs `count` episodes on some threads, and checks all their input.

    A subclass sets the attributes below. At each `run`, every one of its `_entries` is called with
    its rules, its state, one thread's scratch, the output and that thread's `Work`.
    """

    no_output: ClassVar[Output]  # asks for no observation
    reset_options: ClassVar[tuple[str, ...]] = ()  # those that `choose` takes

    fields: dict[str, ObservationField]
    actions: ActionSet
    episodes: dict[str, Array]  # each field of the kernel's episodes, and each key of `info`
    _rules: Any
    _state: Any
    _shares: list[tuple[Any, Work]]  # each thread's working memory, and its environments
    _entries: list[Callable[..., None]]

    def __init__(self, options: OptionsT, count: int, threads: int) -> None:
        self.options = options
        self.count = count
        self.threads = threads
        self.started = False
        self.has_key: dict[str, Array] = {}  # for `final_keys` that only some episodes have
        self._positions = {key: index for index, key in enumerate(self.no_output._fields)}
        self._pool: tuple[int, ThreadPoolExecutor] | None = None  # after the id of its process

    def _share_out(self) -> list[Work]:
        """Make `commands`, and split them among the threads."""
        self.commands = np.zeros(self.count, np.int64)
        bounds = np.linspace(0, self.count, min(self.threads, self.count) + 1).astype(int).tolist()
        return [Work(self.commands, *span) for span in pairwise(bounds)]

    @property
    @abstractmethod
    def step_keys(self) -> tuple[str, ...]:
        """Those of `episodes` that are in every `info`."""

    @property
    @abstractmethod
    def final_keys(self) -> tuple[str, ...]:
        """Those that an episode's last `info` adds."""

    @abstractmethod
    def design(self, e: int) -> Design: ...

    @abstractmethod
    def placement(self, e: int) -> Placement: ...

    @abstractmethod
    def snapshot(self, e: int) -> Any: ...

    @abstractmethod
    def restore(self, snapshots: Sequence[Any], output: Output) -> None: ...

    def _check_snapshots(self, snapshots: Sequence[Any], kind: type) -> None:
        if not isinstance(snapshots, list | tuple) or len(snapshots) != self.count:
            raise InputError(f"restore needs what snapshot() gave: {self.count} snapshots")
        for snapshot in snapshots:
            if not isinstance(snapshot, kind):
                raise InputError(f"{snapshot!r:.60} is not a snapshot; pass what snapshot() gave")

    def next_macro(self, e: int) -> str | None:
        """For pictures: the name of the macro that is to be placed, if they should mark it."""
        return None

    def refinement(self, e: int) -> Refinement | None:
        """For pictures: how far the episode has come, if it refines a placement."""
        return None

    def with_intent(self, intent: Intent) -> Self:
        """This engine if it has that intent, or else a new one, which needs a reset."""
        own = self.options.intent
        if intent is own or intent == own:
            return self
        engine = type(self)(self.options.with_intent(intent), self.count, self.threads)
        engine.episodes["stream"][:] = self.episodes["stream"]
        engine.started = self.started
        self.close()
        return engine

    def __reduce__(self) -> tuple[Any, ...]:
        snapshots = [self.snapshot(e) for e in range(self.count)] if self.started else None
        return type(self), (self.options, self.count, self.threads), snapshots

    def __setstate__(self, snapshots: list[Any]) -> None:
        self.restore(snapshots, self.no_output)

    def output_of(self, observation: Observation) -> Output:
        """The flat views through which the kernel fills an observation."""
        output = list(self.no_output)
        positions = self._positions
        for key, array in observation.items():
            output[positions[key]] = array.ravel()
        return tuple.__new__(type(self.no_output), output)

    def new_observation(self, specs: ArraySpecs) -> tuple[Observation, Output]:
        """Arrays for an observation that nothing else refers to, and the kernel's views of them."""
        observation = {}
        output = list(self.no_output)
        positions = self._positions
        for key, (shape, dtype) in specs.items():  # one loop, as a second would slow a step
            array = np.empty(shape, dtype)
            observation[key] = array
            output[positions[key]] = array.ravel()
        return observation, tuple.__new__(type(self.no_output), output)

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

    def _run_share(self, output: Output, scratch: Any, work: Work) -> None:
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
        options: dict[str, Any] | None = None,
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
                self.episodes["stream"][e] = seed
                self.episodes["design_seed"][e] = seed
                self.commands[e] = RESTART
        self._choose_designs(options or {})
        self.run(output)
        self.started = True

    def _choose_designs(self, options: dict[str, Any]) -> None:
        """Called once `commands` are set for a reset, with those of `reset_options` that it has."""

    def check_reset_options(self, options: dict[str, Any], *others: str) -> None:
        known = [*others, *self.reset_options]
        if options and not known:
            raise InputError(f"reset takes no options, not {options!r:.60}; pass them to gym.make")
        check_names("reset", options, known)

    def action_masks(self) -> Array:
        self.require_started()
        if self.count * self.actions.count > MAX_BATCH_BYTES:
            raise InputError(
                "a batch of masks would be past the limit of 4 GiB; "
                "use fewer environments or a coarser grid"
            )
        masks = np.empty((self.count, self.actions.count), np.int8)
        self.commands[:] = OBSERVE
        self.run(self.no_output._replace(action_mask=masks.ravel()))
        return masks
