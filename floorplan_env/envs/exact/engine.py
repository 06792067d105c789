"""What the exact engines share: designs that come and go, and room for their free space."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from floorplan_env.envs.engine import Engine, check_memory
from floorplan_env.envs.exact import spaces
from floorplan_env.envs.exact.blueprints import (
    DesignTables,
    bytes_needed,
    rows_needed,
)
from floorplan_env.envs.exact.costs import LoadedProblem, Pricer, info_keys
from floorplan_env.envs.exact.memory import ThreadMemory, first_boxes, state_specs
from floorplan_env.envs.exact.netlist import SparseNetlist, joined, netlist_of
from floorplan_env.envs.exact.options import ExactOptions
from floorplan_env.envs.exact.problems import DesignDraws, DesignSet, Problem, as_list
from floorplan_env.envs.memory import ArraySpecs
from floorplan_env.envs.options import ORIENTATION_SETS
from floorplan_env.envs.tables import SPANS_PER_OBSTACLE, orientation_bits
from floorplan_env.errors import InputError
from floorplan_env.kernels.exact import records
from floorplan_env.kernels.exact.records import Blueprint, ExactOutput, ExactRules, ExactState
from floorplan_env.kernels.generator import next_design_seed
from floorplan_env.kernels.jit import LazyKernel
from floorplan_env.kernels.records import BOX, OBSERVE, REPLAY, RESET, RESTART, Array, Work
from floorplan_env.limits import MAX_BATCH_BYTES
from floorplan_env.model.design import Design
from floorplan_env.model.orientation import CODES
from floorplan_env.model.parts import Position

SPARE_DESIGNS = 32  # the tables are laid out anew after about so many draws, at the least
# Those that a reset draws for a function: too large for evaluation, and small enough for NumPy's
# older generators.
FUNCTION_SEEDS = range(2**31, 2**32)

_NO_FLAGS = np.zeros(0, np.int8)
NO_OUTPUT = ExactOutput(*[np.zeros(0, np.float32)] * len(ExactOutput._fields))._replace(
    occupancy=_NO_FLAGS, action_mask=_NO_FLAGS, macro_mask=_NO_FLAGS, candidate_actions=np.zeros(0)
)


@dataclass(frozen=True, eq=False)
class ExactSnapshot:
    """An episode with its design, which `restore` returns to. It is for this release only."""

    task: str
    problem: Problem = field(repr=False)
    steps: int
    arrays: dict[str, Array] = field(repr=False)


class ExactEngine(Engine[ExactOptions]):
    """Keeps the designs that are in play in `DesignTables`, and an episode on each."""

    no_output = NO_OUTPUT
    reset_options: ClassVar[tuple[str, ...]] = ("design",)
    kernel: ClassVar[LazyKernel]
    _rules: ExactRules
    _state: ExactState

    def __init__(self, options: ExactOptions, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        self.fields = spaces.fields(options)
        nets = max((len(one.blueprint.weights) for one in options.designs.resident), default=0)
        specs = self._checked_specs(nets)
        self._state = ExactState(**{key: np.zeros(*spec) for key, spec in specs.items()})
        self._pricer = Pricer(count)
        self._names = np.full(count, None, object)
        self._intents = np.full(count, None, object)
        self.episodes = {key: self._state.episodes[key] for key in records.EPISODE.names or ()}
        self._rows = self.episodes["design"]
        self.episodes |= self._pricer.info | {"design": self._names, "intent": self._intents}

        self._settings = np.zeros(1, records.SETTINGS)
        self._codes = np.array([CODES[one] for one in ORIENTATION_SETS[options.orientations]])
        self._set(
            orientations=len(self._codes),
            cells=options.grid,
            columns=options.columns,
            rows=options.rows,
            pays_at_end=options.reward_mode == "terminal",
        )
        self._shares = [(ThreadMemory(options, work), work) for work in self._share_out()]
        self._entries = [self._advance]
        self._loaded: list[LoadedProblem] = []
        self._netlists: dict[Problem, SparseNetlist] = {}
        self._joined: tuple[tuple[DesignTables, bytes], SparseNetlist] | None = None
        self._most_rows = np.zeros(len(records.AllDesigns._fields), np.int64)  # of the tables
        self._has_begun = False  # whether `_rows` mean anything
        self._lay_out({})

    def _set(self, **settings: Any) -> None:
        for name, value in settings.items():
            self._settings[name] = value

    @abstractmethod
    def _advance(
        self,
        rules: ExactRules,
        state: ExactState,
        thread: ThreadMemory,
        output: ExactOutput,
        work: Work,
    ) -> None:
        """Carry out one thread's commands."""

    def _is_costly(self, problem: Problem) -> bool:
        """Whether `Pricer` has to price its episodes."""
        return bool(info_keys(problem))

    def _call(
        self, rules: ExactRules, thread: ThreadMemory, output: ExactOutput, work: Work
    ) -> None:
        """Run the kernel. Where the free space overflowed, enlarge its array and run it again."""
        self.kernel(rules, self._state, thread.scratch, output, work)
        while thread.scratch.overflowed[0]:
            repeats = Work(thread.scratch.repeats, work.start, work.stop)
            thread.make_room(boxes=2 * thread.scratch.free.shape[1])
            self.kernel(rules, self._state, thread.scratch, output, repeats)

    def _checked_specs(self, nets: int) -> ArraySpecs:
        specs = state_specs(self.options, self.count, nets)
        free: ArraySpecs = {"free": ((self.count, first_boxes(self.options)), BOX)}
        check_memory(self.observation_specs((self.count,)), specs | free)
        return specs

    def _make_room(self, blueprint: Blueprint) -> None:
        old = self._state.net_boxes
        nets = old.shape[1]
        if len(blueprint.weights) > nets:
            nets = max(len(blueprint.weights), nets * 5 // 4)
            self._state = self._state._replace(
                net_boxes=np.zeros(*self._checked_specs(nets)["net_boxes"])
            )
            self._state.net_boxes[:, : old.shape[1]] = old
        boxes = self.options.max_macros + len(blueprint.boxes) + 1
        boxes += SPANS_PER_OBSTACLE * len(blueprint.macros) * bool(len(blueprint.relations))
        for thread, _ in self._shares:
            thread.make_room(boxes, nets)

    def _check_size(self, problem: Problem) -> None:
        macros = len(problem.blueprint.macros)
        if macros > self.options.max_macros:
            raise InputError(
                f"{problem.name} has {macros:,} macros, and the spaces have rows for "
                f"{self.options.max_macros:,}; give gym.make max_macros={macros} or more"
            )

    def _playing(self) -> dict[int, Problem]:
        """Each environment's problem. There are none before the first reset."""
        rows = enumerate(self._rows.tolist()) if self._has_begun else ()
        return {e: self._loaded[row].problem for e, row in rows}

    def _lay_out(self, playing: dict[int, Problem]) -> None:
        """New tables of the resident designs and of these, with room for as many again or more."""
        designs = self.options.designs
        resident = [] if designs.is_drawn else designs.resident
        kept = list(dict.fromkeys([*resident, *playing.values()]))
        for problem in resident:
            self._check_size(problem)
        needed = np.array([rows_needed(problem.blueprint) for problem in kept], np.int64)
        needed = needed.reshape(len(kept), len(self._most_rows))
        spares = needed[len(resident) :].sum(axis=0) * (1 + SPARE_DESIGNS // self.count)
        rows = needed.sum(axis=0) + spares
        if spares.any():  # the next ones may be as large as any so far
            rows = np.maximum(rows, self._most_rows)
        if bytes_needed(rows.tolist()) > MAX_BATCH_BYTES:
            raise InputError(
                "the designs of the batch would take over 4 GiB; use fewer environments, or give a "
                "function from a seed to a design in place of a long list"
            )
        offered = orientation_bits(ORIENTATION_SETS[self.options.orientations])
        self._tables = DesignTables(rows.tolist(), offered, self.options.max_macros)
        self._most_rows = rows
        self._rules = ExactRules(self._settings, self._codes, self._tables.designs)
        self._loaded = []
        self._row_of: dict[Problem, int] = {}
        self._row_names = np.full(rows[0], None, object)
        self._row_intents = np.full(rows[0], None, object)
        self._costly = np.zeros(rows[0], np.bool_)
        self._has_costs = False
        self._has_intents = False
        for problem in kept:
            self._add(problem)
        for e, problem in playing.items():
            self._rows[e] = self._row_of[problem]
        self._netlists = {one: self._netlists[one] for one in kept if one in self._netlists}
        self._set(resident=max(len(resident), 1))

    def _add(self, problem: Problem) -> None:
        blueprint = problem.blueprint
        self._make_room(blueprint)
        row, slots = self._tables.add(blueprint, problem.order, problem.objective == "score")
        self._loaded.append(LoadedProblem(problem, slots))
        self._row_of[problem] = row
        self._row_names[row] = problem.name
        self._row_intents[row] = problem.intent_hash
        self._has_intents |= problem.intent_hash is not None
        if self._is_costly(problem):
            self._costly[row] = True
            self._has_costs = True

    def _play(self, problems: dict[int, Problem], command: int = RESTART) -> None:
        """Have these environments begin on these problems at the next `run`."""
        for problem in problems.values():
            self._check_size(problem)
        new = [one for one in dict.fromkeys(problems.values()) if one not in self._row_of]
        if not self._tables.has_room_for([problem.blueprint for problem in new]):
            self._lay_out(self._playing() | problems)
        for e, problem in problems.items():
            if problem not in self._row_of:
                self._add(problem)
            self._rows[e] = self._row_of[problem]
            self.commands[e] = command

    def reset(self, *arguments: Any) -> None:
        """If a design is refused, the episodes and their streams of seeds stay as they were."""
        before = {key: self.episodes[key].copy() for key in ("design_seed", "stream")}
        try:
            super().reset(*arguments)
        except Exception:
            for key, values in before.items():
                self.episodes[key][:] = values
            raise

    def _choose_designs(self, options: dict[str, Any]) -> None:
        designs = self.options.designs
        choices = options.get("design")
        if choices is None and not designs.is_drawn:
            seeded = self.commands == RESTART
            seeds = self.episodes["design_seed"][seeded]
            self._rows[seeded] = seeds % np.uint64(len(designs.resident))
            return
        choices = as_list(choices) or [choices] * self.count
        if len(choices) != self.count:
            raise InputError(
                f"{len(choices)} designs for {self.count} environments; give one, or one each"
            )
        self._draw(np.flatnonzero(self.commands < OBSERVE).tolist(), choices)

    def _draw(self, beginning: list[int], choices: Sequence[Any] | None = None) -> None:
        """Find the designs of the episodes that begin. Nothing changes if one is refused."""
        designs = self.options.designs
        streams = self.episodes["stream"]
        seeds = self.episodes["design_seed"]
        drawn = {}
        problems = {}
        shared: dict[int, Problem] = {}  # by a choice's id, so that a batch loads it once
        for e in beginning:
            is_seeded = self.commands[e] == RESTART
            stream = int(streams[e])
            seed = int(seeds[e])
            if not is_seeded:
                stream, seed = next_design_seed(stream)
                if designs.function:
                    seed = FUNCTION_SEEDS[seed % len(FUNCTION_SEEDS)]
            drawn[e] = stream, seed
            choice = None if choices is None else choices[e]
            if choice is None:
                problems[e] = designs.draw(seed)
                continue
            if callable(choice) or callable(designs.recipe.start) or id(choice) not in shared:
                shared[id(choice)] = designs.chosen(choice, seed)
            problems[e] = shared[id(choice)]
        self._play(problems)
        for e, (stream, seed) in drawn.items():
            streams[e] = stream
            seeds[e] = seed

    def draw_from(self, designs: DesignSet) -> None:
        """Later episodes play these designs. Those under way go on."""
        draws = DesignDraws(designs, self.options.designs.recipe)
        for problem in draws.resident:
            self._check_size(problem)
        self.options = replace(self.options, designs=draws)
        self._lay_out(self._playing())

    def run(self, output: ExactOutput) -> None:
        designs = self.options.designs
        if designs.is_drawn and self._may_begin():
            begins = (self.commands == RESET) | ((self.commands >= 0) & self.episodes["done"])
            self._draw(np.flatnonzero(begins).tolist())
        super().run(output)
        self._has_begun = True

    def _may_begin(self) -> bool:
        """A quick test of whether any episode may begin."""
        return (
            bool(np.count_nonzero(self.episodes["done"]))
            or self.commands.item(self.commands.argmin()) == RESET
        )

    def _keys_of_steps(self, own: tuple[str, ...]) -> tuple[str, ...]:
        """With `intent` if there is one. It also brings each environment's names up to date."""
        self._row_names.take(self._rows, out=self._names)
        if not self._has_intents:
            return own
        self._row_intents.take(self._rows, out=self._intents)
        return (*own, "intent")

    def _keys_of_ends(self, own: tuple[str, ...]) -> tuple[str, ...]:
        """With those of `Pricer` that any ended episode has. `has_key` says which episodes do."""
        self.has_key = {}
        if not self._has_costs:
            return own
        for e in np.flatnonzero(self.episodes["done"]).tolist():
            problem = self.loaded(e).problem
            self._pricer.label(e, problem)
            for key in info_keys(problem):
                self.has_key.setdefault(key, np.zeros(self.count, np.bool_))[e] = True
        return (*own, *self.has_key)

    def loaded(self, e: int) -> LoadedProblem:
        """Before the first reset, only a lone design is known."""
        if not self._has_begun and (len(self._loaded) != 1 or self.options.designs.is_drawn):
            self.require_started()
        loaded: LoadedProblem = self._loaded[self._rows[e]]
        return loaded

    def design(self, e: int) -> Design:
        return self.loaded(e).problem.design

    def positions(self, e: int, rows: Sequence[int]) -> Mapping[str, Position]:
        self.require_started()
        loaded = self.loaded(e)
        moves = self._state.moves[e, : len(loaded.slots)][list(rows)]
        return loaded.placement(moves[moves["placed"]]).macros

    def netlist(self, e: int) -> SparseNetlist:
        loaded = self.loaded(e)
        if loaded.problem not in self._netlists:
            netlist = netlist_of(loaded.problem, loaded.slots, self.options.max_macros)
            self._netlists[loaded.problem] = netlist
        return self._netlists[loaded.problem]

    def joined_netlist(self) -> SparseNetlist:
        self.loaded(0)
        key = self._tables, self._rows.tobytes()
        if self._joined is None or self._joined[0] != key:
            self._joined = key, joined([self.netlist(e) for e in range(self.count)])
        return self._joined[1]

    def _snapshot(self, e: int, steps: int, **arrays: Array) -> ExactSnapshot:
        self.require_started()
        arrays["episode"] = self._state.episodes[e : e + 1]
        copies = {name: array.copy() for name, array in arrays.items()}
        return ExactSnapshot(self.options.task, self.loaded(e).problem, steps, copies)

    @abstractmethod
    def _load_snapshot(self, e: int, arrays: dict[str, Array]) -> None:
        """Write what the kernel replays. The episode's own record is already in place."""

    def restore(self, snapshots: Sequence[Any], output: ExactOutput) -> None:
        self._check_snapshots(snapshots, ExactSnapshot)
        for snapshot in snapshots:
            if snapshot.task != self.options.task:
                raise InputError(
                    f"the snapshot is of ({snapshot.task}), and this environment is "
                    f"({self.options.task}); restore it in one with the same options"
                )
        self._play({e: snapshot.problem for e, snapshot in enumerate(snapshots)}, REPLAY)
        for e, snapshot in enumerate(snapshots):
            row = self._rows[e]
            self._state.episodes[e] = snapshot.arrays["episode"][0]
            self._rows[e] = row
            self._load_snapshot(e, snapshot.arrays)
        self.run(output)
        self.started = True
