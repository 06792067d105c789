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
    orientation_bits,
    rows_needed,
)
from floorplan_env.envs.exact.costs import Costs, Loaded, info_keys
from floorplan_env.envs.exact.netlist import SparseNetlist, joined, netlist_of
from floorplan_env.envs.exact.options import ExactOptions
from floorplan_env.envs.exact.problems import DesignDraws, DesignSet, Problem, as_list
from floorplan_env.envs.memory import ArraySpecs
from floorplan_env.envs.options import ORIENTATION_SETS
from floorplan_env.errors import InputError
from floorplan_env.kernels.candidates.columns import LENGTH, OUTLOOK
from floorplan_env.kernels.exact import exact_records as records
from floorplan_env.kernels.exact.exact_records import SKIP, Output, Rules, Scratch, State
from floorplan_env.kernels.exact.refine import EARLIER
from floorplan_env.kernels.exact.short_list import MOST_STOPS
from floorplan_env.kernels.exact.wiring import TERM_ROWS
from floorplan_env.kernels.generator import next_design_seed
from floorplan_env.kernels.jit import Entry
from floorplan_env.kernels.records import BOX, OBSERVE, REPLAY, RESET, RESTART, ROW, Array, Work
from floorplan_env.kernels.simd import LANES
from floorplan_env.limits import MAX_BATCH_BYTES
from floorplan_env.model.design import Design
from floorplan_env.model.intent import Intent
from floorplan_env.model.orientation import CODES
from floorplan_env.model.parts import Position

FREE_PER_MACRO = 4  # free rectangles that there is room for at first
SPARE_DESIGNS = 8  # the tables are laid out anew after about so many draws, at the least
# Those that a reset draws for a function: too large for evaluation, and small enough for NumPy's
# older generators.
FUNCTION_SEEDS = range(2**31, 2**32)
RESULT_KEYS = ("legal", "violations", "hpwl", "area", "score")

_NO_FLAGS = np.zeros(0, np.int8)
NO_OUTPUT = Output(*[np.zeros(0, np.float32)] * len(Output._fields))._replace(
    occupancy=_NO_FLAGS, action_mask=_NO_FLAGS, macro_mask=_NO_FLAGS, candidate_actions=np.zeros(0)
)


@dataclass(frozen=True, eq=False)
class ExactSnapshot:
    """An episode with its design, which `restore` returns to. It is for this release only."""

    task: str
    problem: Problem = field(repr=False)
    steps: int
    arrays: dict[str, Array] = field(repr=False)


class Thread:
    """Holds one thread's `Scratch`, which is replaced as the designs and their free space grow."""

    scratch: Scratch


class ExactEngine(Engine[ExactOptions]):
    """Keeps the designs that are in play in `DesignTables`, and an episode on each."""

    no_output = NO_OUTPUT
    reset_options: ClassVar[tuple[str, ...]] = ("design",)
    kernel: ClassVar[Entry]
    _rules: Rules
    _state: State

    def __init__(self, options: ExactOptions, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        self.fields = spaces.fields(options)
        most = options.max_macros
        refines = options.designs.recipe.refines
        group = options.max_group if refines else 1
        specs: ArraySpecs = {
            "episodes": ((count,), records.EPISODE),
            "actions": ((count, group), records.ACTION),
            "moves": ((count, most), records.MOVE),
            "padded": ((count, most), BOX),
            "sequence": ((count, most), np.int64),
            "rows": ((count, most * ROW), np.float32),
            "net_boxes": ((count, 0), BOX),
            "lists": ((count, LENGTH), records.ENTRY),
            "earlier": ((count, EARLIER), records.EPISODE),
            "lifted": ((count, max(most, group + 1)), records.MOVE),
            "best": ((count, most * refines), records.MOVE),
        }
        nets = max((len(one.blueprint.weights) for one in options.designs.resident), default=0)
        grown = {"net_boxes": ((count, nets), BOX), "free": ((count, most * FREE_PER_MACRO), BOX)}
        check_memory(self.observation_specs((count,)), specs | grown)
        self._state = State(**{key: np.zeros(*spec) for key, spec in specs.items()})
        self._costs = Costs(count)
        self._names = np.full(count, None, object)
        self._intents = np.full(count, None, object)
        self.episodes = {key: self._state.episodes[key] for key in records.EPISODE.names or ()}
        self._rows = self.episodes["design"]
        self.episodes |= self._costs.info | {"design": self._names, "intent": self._intents}

        self._settings = np.zeros(1, records.SETTINGS)
        self._codes = np.array([CODES[one] for one in ORIENTATION_SETS[options.orientations]])
        self._set(
            orientations=len(self._codes),
            cells=options.grid,
            columns=options.columns,
            rows=options.rows,
            pays_at_end=options.reward_mode == "terminal",
        )
        self._shares = [(Thread(), work) for work in self._share_out()]
        self._entries = [self._advance]
        self._loaded: list[Loaded] = []
        self._netlists: dict[Problem, SparseNetlist] = {}
        self._joined: tuple[tuple[DesignTables, bytes], SparseNetlist] | None = None
        self._has_begun = False  # whether `_rows` mean anything
        self._make_room(most * FREE_PER_MACRO + LENGTH, 0)
        self._lay_out([])

    def _set(self, **settings: Any) -> None:
        for name, value in settings.items():
            self._settings[name] = value

    @abstractmethod
    def _advance(
        self, rules: Rules, state: State, thread: Thread, output: Output, work: Work
    ) -> None:
        """Carry out one thread's commands."""

    @abstractmethod
    def _is_costly(self, problem: Problem) -> bool:
        """Whether `Costs` has to price its episodes."""

    def _call(self, rules: Rules, thread: Thread, output: Output, work: Work) -> None:
        """Run the kernel. Where the free space overflowed, enlarge its array and run it again."""
        self.kernel(rules, self._state, thread.scratch, output, work)
        while thread.scratch.overflowed[0]:
            repeats = Work(thread.scratch.repeats, work.start, work.stop)
            nets = self._state.net_boxes.shape[1]
            self._renew_scratch(thread, work, 2 * thread.scratch.free.shape[1], nets)
            self.kernel(rules, self._state, thread.scratch, output, repeats)

    def _renew_scratch(self, thread: Thread, work: Work, boxes: int, nets: int) -> None:
        free = np.zeros((work.stop - work.start, boxes), BOX)
        if hasattr(thread, "scratch"):
            free[:, : thread.scratch.free.shape[1]] = thread.scratch.free
        most = self.options.max_macros
        thread.scratch = Scratch(
            free=free,
            boxes=np.zeros((records.BOX_ROWS, boxes), BOX),
            repeats=np.full(self.count, SKIP),
            overflowed=np.zeros(1, np.bool_),
            terms=np.zeros((TERM_ROWS, nets + 2 * LANES)),
            stops=np.zeros((4, MOST_STOPS), records.STOP),
            outlook=np.zeros(1, OUTLOOK),
            ties=np.zeros(most),
            waiting=np.zeros(nets, np.int64),
            tied=np.zeros(most + 1, np.int64),
            columns=np.zeros(self.options.columns),
        )

    def _make_room(self, boxes: int, nets: int) -> None:
        """For a design with so many nets, and so many obstacles or free rectangles."""
        old = self._state.net_boxes
        if nets > old.shape[1]:
            nets = max(nets, old.shape[1] * 5 // 4)
            check_memory(self.observation_specs((self.count,)), {"nets": ((self.count, nets), BOX)})
            self._state = self._state._replace(net_boxes=np.zeros((self.count, nets), BOX))
            self._state.net_boxes[:, : old.shape[1]] = old
        nets = self._state.net_boxes.shape[1]
        for thread, work in self._shares:
            had = thread.scratch.free.shape[1] if hasattr(thread, "scratch") else 0
            if boxes > had or nets > old.shape[1]:
                self._renew_scratch(thread, work, max(boxes, had), nets)

    def _check_size(self, problem: Problem) -> None:
        macros = len(problem.blueprint.macros)
        if macros > self.options.max_macros:
            raise InputError(
                f"{problem.name} has {macros:,} macros, and the spaces have rows for "
                f"{self.options.max_macros:,}; give gym.make max_macros={macros} or more"
            )

    def _lay_out(self, coming: list[Problem]) -> None:
        """New tables of the resident designs and of those in play, with room for more to come."""
        designs = self.options.designs
        resident = [] if designs.is_drawn else designs.resident
        playing = (
            [self._loaded[row].problem for row in self._rows.tolist()] if self._has_begun else []
        )
        kept = list(dict.fromkeys([*resident, *playing]))
        for problem in resident:
            self._check_size(problem)
        rows = np.zeros(len(records.Designs._fields), np.int64)
        for problems, times in ((kept, 1), (set(playing), 1), (coming, SPARE_DESIGNS)):
            for problem in problems:
                rows += np.multiply(rows_needed(problem.blueprint), min(times, 1 + self.count))
        if bytes_needed(rows.tolist()) > MAX_BATCH_BYTES:
            raise InputError(
                "the designs of the batch would take over 4 GiB; use fewer environments, or give a "
                "function from a seed to a design in place of a long list"
            )
        offered = orientation_bits(ORIENTATION_SETS[self.options.orientations])
        self._tables = DesignTables(rows.tolist(), offered, self.options.max_macros)
        self._rules = Rules(self._settings, self._codes, self._tables.designs)
        self._loaded = []
        self._row_of: dict[Problem, int] = {}
        self._row_names = np.full((2, rows[0]), None, object)  # and the intents' hashes
        self._costly = np.zeros(rows[0], np.bool_)
        self._has_costs = False
        self._keys: dict[str, None] = {}
        for problem in kept:
            self._add(problem)
        if playing:
            self._rows[:] = [self._row_of[problem] for problem in playing]
        self._netlists = {one: self._netlists[one] for one in kept if one in self._netlists}
        self._set(resident=max(len(resident), 1))

    def _add(self, problem: Problem) -> None:
        blueprint = problem.blueprint
        obstacles = self.options.max_macros + len(blueprint.boxes) + 1
        if len(blueprint.weights) > self._state.net_boxes.shape[1] or len(blueprint.boxes) > 1:
            self._make_room(obstacles, len(blueprint.weights))
        row, slots = self._tables.add(blueprint, problem.order, problem.objective == "score")
        self._loaded.append(Loaded(problem, slots))
        self._row_of[problem] = row
        self._row_names[:, row] = problem.name, problem.intent_hash
        if self._is_costly(problem):
            self._costly[row] = self._has_costs = True
            self._keys |= dict.fromkeys(info_keys(problem))

    def _play(self, problems: dict[int, Problem], command: int = RESTART) -> None:
        """Have these environments begin on these problems at the next `run`."""
        for problem in problems.values():
            self._check_size(problem)
        new = [one for one in dict.fromkeys(problems.values()) if one not in self._row_of]
        if not self._tables.has_room_for([problem.blueprint for problem in new]):
            self._lay_out(list(dict.fromkeys(problems.values())))
        for e, problem in problems.items():
            if problem not in self._row_of:
                self._add(problem)
            self._rows[e] = self._row_of[problem]
            self.commands[e] = command

    def reset(self, *arguments: Any) -> None:
        """If a design is refused, the episodes and their streams of seeds stay as they were."""
        before = self._state.episodes[["design_seed", "stream"]].copy()
        try:
            super().reset(*arguments)
        except Exception:
            self._state.episodes[["design_seed", "stream"]] = before
            raise

    def _choose_designs(self, options: dict[str, Any]) -> None:
        designs = self.options.designs
        choices = options.get("design")
        if choices is None and not designs.is_drawn:
            seeded = self.commands == RESTART
            self._rows[seeded] = self.episodes["design_seed"][seeded] % np.uint64(
                len(designs.resident)
            )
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
        streams, seeds = self.episodes["stream"], self.episodes["design_seed"]
        drawn = {}
        problems = {}
        shared: dict[int, Problem] = {}  # by a choice's id, so that a batch loads it once
        for e in beginning:
            is_seeded = self.commands[e] == RESTART
            stream, seed = int(streams[e]), int(seeds[e])
            if not is_seeded:
                stream, seed = next_design_seed(stream)
                if designs.function:
                    seed = FUNCTION_SEEDS[seed % len(FUNCTION_SEEDS)]
            drawn[e] = stream, seed
            choice = None if choices is None else choices[e]
            if choice is None:
                problems[e] = designs.draw(seed)
            elif callable(choice) or callable(designs.recipe.start) or id(choice) not in shared:
                problems[e] = shared[id(choice)] = designs.chosen(choice, seed)
            else:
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
        self._lay_out([])

    def run(self, output: Output) -> None:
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

    def _options_with(self, intent: Intent) -> ExactOptions | None:
        own = self.options.intent
        return None if intent is own or intent == own else self.options.with_intent(intent)

    def _keys_of_steps(self, own: tuple[str, ...]) -> tuple[str, ...]:
        self._row_names[0].take(self._rows, out=self._names)
        if "met" not in self._keys:
            return own
        self._row_names[1].take(self._rows, out=self._intents)
        return (*own, "intent")

    def _keys_of_ends(self, own: tuple[str, ...]) -> tuple[str, ...]:
        """With those of `Costs` that any ended episode has. `has_key` says which episodes do."""
        self.has_key = {}
        if not self._has_costs:
            return own
        for e in np.flatnonzero(self.episodes["done"]).tolist():
            problem = self.loaded(e).problem
            self._costs.label(e, problem)
            for key in info_keys(problem):
                self.has_key.setdefault(key, np.zeros(self.count, np.bool_))[e] = True
        return (*own, *self.has_key)

    def loaded(self, e: int) -> Loaded:
        """Before the first reset, only a lone design is known."""
        if not self._has_begun and (len(self._loaded) != 1 or self.options.designs.is_drawn):
            self.require_started()
        loaded: Loaded = self._loaded[self._rows[e]]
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

    def restore(self, snapshots: Sequence[Any], output: Output) -> None:
        if not isinstance(snapshots, list | tuple) or len(snapshots) != self.count:
            raise InputError(f"restore needs what snapshot() gave: {self.count} snapshots")
        for snapshot in snapshots:
            if not isinstance(snapshot, ExactSnapshot):
                raise InputError(f"{snapshot!r:.60} is not a snapshot; pass what snapshot() gave")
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
