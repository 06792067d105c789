"""What an agent is trained or evaluated on: a tier's generated designs, or one design."""

from dataclasses import dataclass, field

from floorplan_env import Design, load_design
from floorplan_env.errors import InputError
from floorplan_env.loading import DesignSource, Shaping, tier_of
from floorplan_env.soc import SOC, is_soc

DRAWN_SEEDS = (2**32, 2**62)  # the range of training's designs, which no evaluation meets
EVALUATION_SEED = 1_000_000  # the first of those that runs and benchmarks report on


@dataclass(frozen=True)
class Task:
    """One design, or a family that has a design for each seed."""

    design: Design  # of a tier, its reference task
    tier: str | None  # set if an environment draws each episode's design
    shaping: Shaping = field(default_factory=Shaping)
    family: str | None = None  # set if each seed has a design of its own: the tier, or `soc`

    @classmethod
    def load(cls, source: DesignSource, reference: bool, shaping: Shaping) -> "Task":
        """A tier's bare name means its generated designs, unless `reference` is set."""
        tier = tier_of(source) if ":" not in str(source) else None
        if reference and tier is None:
            raise InputError(f"{source} is not a tier, so it has no reference task; drop reference")
        design = load_design(source, **shaping)
        drawn = tier.name if tier and not reference else None
        soc = SOC if is_soc(source) and ":" not in str(source) else None
        return cls(design, drawn, shaping, drawn or soc)

    def design_of(self, seed: int) -> Design:
        if self.family is None:
            return self.design
        return load_design(f"{self.family}:{seed}", **self.shaping)
