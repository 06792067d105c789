"""An agent and its budget, as plain data that can be sent to another process or machine."""

import hashlib
import os
import tempfile
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from floorplan_agents import Placer, as_placer, load_agent
from floorplan_agents.catalogue import checkpoint_file, is_module_callable
from floorplan_bench.leaderboard.agent_files import AgentFiles
from floorplan_bench.leaderboard.result import Budget
from floorplan_bench.leaderboard.suites import Suite
from floorplan_env.envs.options import without_none
from floorplan_env.errors import InputError
from floorplan_env.files import read_bytes
from floorplan_env.limits import checked_int

PLANNER = "planner"
MOST_SECONDS = 1_000_000
_LANGUAGE_MODELS = ("llm", "llm:suggested")


@dataclass(frozen=True)
class AgentSpec:
    """All that a process needs to load an agent."""

    source: str  # as given to --agent
    budget: Budget
    checkpoint: bytes | None = field(default=None, repr=False)
    model: str | None = None  # the language model that `llm` asks
    files: AgentFiles | None = None  # of a `module:callable`, once it has been loaded
    folder: str = field(default_factory=os.getcwd)  # where the user's modules may lie
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def named(cls, source: str, budget: Budget) -> "AgentSpec":
        path = None if is_planner(source) else checkpoint_file(source)
        model = (
            os.environ.get("MODEL_NAME", "").strip() if source.lower() in _LANGUAGE_MODELS else None
        )
        return cls(source, budget, read_bytes(path) if path else None, model)

    @property
    def is_callable(self) -> bool:
        """Whether `source` is the user's own `module:callable`."""
        if self.checkpoint is not None or is_planner(self.source):
            return False
        return is_module_callable(self.source)

    @property
    def digest(self) -> str | None:
        """The SHA-256 of the user's checkpoint, or of the files of their `module:callable`."""
        if self.files:
            return self.files.digest
        return None if self.checkpoint is None else hashlib.sha256(self.checkpoint).hexdigest()

    def placer(self) -> Placer:
        """Load the agent."""
        moves = self.budget.moves
        samples = self.budget.samples
        if is_planner(self.source):
            if moves or samples:
                raise InputError("the planner takes no moves or samples; give it --seconds")
            from floorplan_bench.leaderboard.planner_agent import planner_named  # slow to load

            return planner_named(self.source.partition(":")[2])
        if self.model is not None:
            os.environ["MODEL_NAME"] = self.model  # a worker's own may differ
        if self.checkpoint is None:
            return as_placer(load_agent(self.source, moves=moves, samples=samples))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "checkpoint.safetensors")
            path.write_bytes(self.checkpoint)
            return as_placer(load_agent(path, moves=moves, samples=samples))


def budget_of(
    suite: Suite, seconds: float | None, moves: int | None, samples: int | None
) -> Budget:
    if seconds is not None and not 0 < seconds <= MOST_SECONDS:
        raise InputError(f"seconds is {seconds:g}; give more than 0, and at most {MOST_SECONDS:,}")
    counts = without_none({"moves": moves, "samples": samples})
    counts = {name: checked_int(name, count, 1, 2**62) for name, count in counts.items()}
    return Budget(seconds=float(suite.seconds if seconds is None else seconds), **counts)


def is_planner(source: str) -> bool:
    return source.partition(":")[0] == PLANNER
