"""A checkpoint as an agent."""

from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from floorplan_agents.deadline import Deadline, OutOfTimeError
from floorplan_agents.env_options import EXACT_ENV, EXACT_LIST
from floorplan_agents.learned import graph
from floorplan_agents.learned.checkpoint import Checkpoint
from floorplan_agents.learned.episodes import Episodes, choose, inputs_of
from floorplan_agents.learned.graph import IS_CURRENT, MACRO_SIZE, NetlistGraph, graph_of
from floorplan_agents.learned.network import NUMPY, Encoding, encode
from floorplan_agents.learned.settings import DEFAULT_OBJECTIVE
from floorplan_agents.protocols import EnvOptions, Observation, Progress, has_draft, require_keys
from floorplan_env import Design, Placement, grade
from floorplan_env.envs.options import default_order, without_none
from floorplan_env.errors import InputError, warn
from floorplan_env.kernels.candidates.columns import UNIT
from floorplan_env.limits import checked_int
from floorplan_env.measures import rank
from floorplan_env.model.design import as_loaded

MAX_SAMPLES = 4_096
MAX_SCORED = 2**22  # choices in one step of all samples, which bounds the network's memory


class _EncodedDesign(NamedTuple):
    fingerprint: Observation  # what tells its observations from another design's
    graph: NetlistGraph
    encoding: Encoding


class LearnedPolicy:
    """Takes the choice that the network scores highest, on a design of any size.

    As a placer it plays `samples` episodes in one batch, and gives the best. The first takes the
    highest scores, and the others sample their choices. With drafts, which decide far more than
    its choices do, each episode has a draft of its own instead.

    With the list head it plays `Design-v1` too, under `action_mode="candidates"`, and with any
    padding. One that was trained there plays there unless it is asked not to. After a dead end
    there, it plays again among only the places that keep room for the other macros. One that was
    trained against a draft uses any `draft_features` that it observes.
    """

    def __init__(
        self, checkpoint: Checkpoint, samples: int = 1, progress: Progress | None = None
    ) -> None:
        self.progress = progress
        self._weights = checkpoint.arrays
        self._run = checkpoint.run
        self._network = self._run.settings.network()
        self.samples = checked_int("samples", samples, 1, MAX_SAMPLES)
        self._last: _EncodedDesign | None = None
        self.obs_keys = tuple(dict.fromkeys(self._network.head.obs_keys + graph.OBS_KEYS))
        self.plays_any_grid = self._run.settings.head == "list"

    def act(self, observation: Observation) -> int:
        require_keys(observation, self.obs_keys)
        batch = {key: np.asarray(observation[key])[None] for key in self.obs_keys}
        if self._run.settings.draft and has_draft(observation):
            batch["draft_features"] = observation["draft_features"][None]
        if batch["macros"].ndim != 3:
            raise InputError(
                f"the policy acts on one observation, and macros has the shape "
                f"{batch['macros'].shape[1:]}; pass each environment's on its own"
            )
        has_ended = not batch["macros"][..., IS_CURRENT].any()
        if has_ended:  # any action serves
            return 0
        if graph.is_exact(batch):
            batch = _without_padding(batch)
        design_graph, encoding = self._encoding(batch)
        head = self._network.head
        inputs = inputs_of(head, design_graph, np.zeros(1, np.int64), batch)
        return int(head.actions(batch, choose(self._network, self._weights, encoding, inputs))[0])

    def _encoding(self, batch: Observation) -> tuple[NetlistGraph, Encoding]:
        """Encode a design when it is first seen."""
        die = 1 / batch["candidates"][:, :1, UNIT]
        fingerprint = {key: batch[key].copy() for key in ("netlist", "terminal_pull")}
        fingerprint["die"] = die
        sides = np.sort(batch["macros"][..., MACRO_SIZE] * die, axis=2)
        if graph.is_exact(batch):  # where a soft block keeps only its area
            sides = batch["macros"][..., MACRO_SIZE].prod(axis=2)
        fingerprint["sides"] = sides
        last = self._last
        if not last or not all(_alike(fingerprint[k], v) for k, v in last.fingerprint.items()):
            design_graph = graph_of(batch)
            encoding = encode(NUMPY, self._weights, design_graph)
            last = _EncodedDesign(fingerprint, design_graph, encoding)
            self._last = last
        return last.graph, last.encoding

    def env_options_for(self, design: Design) -> EnvOptions:
        """The options that it was trained under, as far as they suit this design."""
        run = self._run
        options = run.settings.portable_options()
        if run.design_hash is None:
            is_default = options["objective"] == DEFAULT_OBJECTIVE
            if not design.generated and is_default:
                del options["objective"]
            return options
        if run.settings.exact:
            return options
        if as_loaded(design).hash == run.design_hash:  # a grid suits only its own design
            options |= without_none({"grid": run.settings.grid})
        return {"order": default_order(design)} | options

    def check(self, design: Design, objective: str) -> None:
        """Warn if it is asked for something that it was not trained for."""
        run = self._run
        if objective != self.env_options_for(design).get("objective", objective):
            warn(f"the checkpoint was trained for {run.settings.objective}, not for {objective}")
        if run.design_hash not in (None, as_loaded(design).hash) and design.name == run.task:
            warn(f"the checkpoint was trained on another {design.name}; check its options")

    def play(self, options: EnvOptions, seed: int, cutoff: Deadline, samples: int) -> Placement:
        if "draft" in options and not self._run.settings.draft:
            raise InputError("the checkpoint was trained with no draft; leave out draft")
        if options.get("env") != EXACT_ENV:
            options = without_none(options | {"action_mode": None})
        elif self._run.settings.head == "list":
            options = options | EXACT_LIST
        else:
            raise InputError(
                f"the checkpoint has the grid head, which does not play {EXACT_ENV}; leave out env"
            )
        if options.get("order") == "agent":
            raise InputError("a checkpoint does not pick its macros; give another order")
        placement = self._best_episode(options, seed, cutoff, samples)
        if "draft" in options:
            return min(
                placement, options["draft"], key=partial(rank, objective=options["objective"])
            )
        if options.get("env") != EXACT_ENV or cutoff.passed or _is_legal(placement):
            return placement
        careful = self._best_episode(options | {"keep_room": "all"}, seed, cutoff, samples)
        return careful if _is_legal(careful) else placement

    def _best_episode(
        self, options: EnvOptions, seed: int, cutoff: Deadline, samples: int
    ) -> Placement:
        try:
            episodes = Episodes(self._network.head, None, options, samples, deadline=cutoff)
        except OutOfTimeError:
            return Placement(options["design"], {})
        with closing(episodes):
            if samples > 1 and episodes.reset()["allowed"].size > MAX_SCORED:
                raise InputError(
                    f"{samples:,} samples would score over {MAX_SCORED:,} cells a step; "
                    "take fewer, or a coarser grid"
                )
            random = np.random.default_rng(seed)
            episodes.play(self._network, self._weights, random=random)
            if not episodes.results:
                return episodes.placement(0)
            return episodes.placement(episodes.best(options["objective"])[1])


def _is_legal(placement: Placement) -> bool:
    return grade(placement.design, placement).legal


def _without_padding(batch: Observation) -> Observation:
    """A batch of one observation, with only the rows of its design's own macros."""
    count = graph.count_macros(batch["macros"][0])
    rows = {key: batch[key][:, :count] for key in ("macros", "terminal_pull")}
    return batch | rows | {"netlist": batch["netlist"][:, :count, :count]}


def _alike(one: Any, other: Any) -> bool:
    return one.shape == other.shape and np.allclose(one, other, rtol=1e-5, atol=0)
