"""The saved state of an episode, which `restore` returns to."""

from dataclasses import dataclass

from floorplan_env.errors import InputError
from floorplan_env.limits import MAX_SEED, checked_int


@dataclass(frozen=True, slots=True)
class Snapshot:
    """An episode as its design and the actions so far, which `restore` replays.

    `stream` is the state of the generator that draws the designs of later resets.
    """

    task: str
    design_seed: int
    stream: int
    actions: tuple[int, ...]
    version: int = 1

    @property
    def steps(self) -> int:
        return len(self.actions)

    def check(self, task: str, steps: int, action_count: int) -> None:
        if self.version != 1:
            raise InputError(f"snapshot version {self.version} is unknown; upgrade floorplan-env")
        if self.task != task:
            raise InputError(
                f"the snapshot is of ({self.task}), and this environment is ({task}); "
                "restore it in one with the same design and options"
            )
        checked_int("the snapshot's design seed", self.design_seed, 0, MAX_SEED)
        checked_int("the snapshot's stream", self.stream, 0, MAX_SEED)
        if not isinstance(self.actions, tuple | list):
            raise InputError(f"the snapshot's actions are {self.actions!r:.60}; take a new one")
        checked_int("the snapshot's number of actions", len(self.actions), 0, steps)
        if not all(type(action) is int and 0 <= action < action_count for action in self.actions):
            raise InputError("the snapshot holds an action that is out of range; take a new one")
