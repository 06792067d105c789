"""What `Design-v1` and `Refine-v0` add to an environment: sets of designs, and their netlists."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from gymnasium.vector import AutoresetMode

from floorplan_env.envs.exact.engine import ExactEngine
from floorplan_env.envs.exact.netlist import SparseNetlist
from floorplan_env.envs.exact.options import ExactOptions, resolve
from floorplan_env.envs.exact.problems import DesignSet
from floorplan_env.envs.single import PlacementEnv
from floorplan_env.envs.vector import PlacementVectorEnv
from floorplan_env.model.parts import Position

EngineT = TypeVar("EngineT", bound=ExactEngine)


class ExactEnv(PlacementEnv[EngineT]):
    @property
    def options(self) -> ExactOptions:
        """The constructor's options, with their defaults filled in."""
        return self._engine.options

    @property
    def netlist(self) -> SparseNetlist:
        """That of the current episode, as sparse arrays. Its `macro_names` name the rows."""
        return self._engine.netlist(0)

    @property
    def objective(self) -> str:
        """What the current episode's rewards pay for, apart from any terms."""
        return self._engine.loaded(0).problem.objective

    def positions(self, rows: Sequence[int]) -> Mapping[str, Position]:
        """The part of `placement.macros` that is in these rows, without the cost of the rest."""
        return self._engine.positions(0, rows)

    def draw_from(self, designs: DesignSet) -> None:
        """From the next reset on, play these in place of the `design` option: for a curriculum."""
        self._engine.draw_from(designs)


class ExactVectorEnv(PlacementVectorEnv[EngineT]):
    _name: str  # as `resolve` knows it
    _engine_class: type[EngineT]

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        threads: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        engine = partial(self._engine_class, resolve(self._name, options))
        super().__init__(
            engine, num_envs, autoreset_mode, copy, threads, render_mode, max_episode_steps
        )

    @property
    def options(self) -> ExactOptions:
        """The options that it shares with a single environment, with their defaults filled in."""
        return self._engine.options

    @property
    def netlist(self) -> SparseNetlist:
        """The netlists of all current episodes as one graph. It is made anew when one changes."""
        return self._engine.joined_netlist()

    @property
    def netlists(self) -> tuple[SparseNetlist, ...]:
        """That of each environment by itself."""
        return tuple(self._engine.netlist(e) for e in range(self.num_envs))

    def draw_from(self, designs: DesignSet) -> None:
        """Episodes that begin from now on play these, in place of the `design` option."""
        self._engine.draw_from(designs)
