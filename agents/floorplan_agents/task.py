"""What an agent is trained or evaluated on: a tier's generated designs, or one design."""

from dataclasses import dataclass, field
from typing import Any

from floorplan_env import Design, FloorplanError, load_design
from floorplan_env.errors import InputError
from floorplan_env.loading import DesignSource, Shaping, tier_of
from floorplan_env.model.binding import bare
from floorplan_env.soc.names import SOC, is_soc


@dataclass(frozen=True)
class Task:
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


def design_options(design: Design, **given: Any) -> dict[str, Any]:
    """Options for `Design-v0`, under which a tier's design plays as it does in its tier."""
    defaults = {"order": "given"} if _is_of_a_tier(design) else {}
    return {"design": design, **defaults, **stated(given)}


def stated(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _is_of_a_tier(design: Design) -> bool:
    try:
        return tier_of(design.name) is not None and load_design(design.name) == bare(design)
    except FloorplanError:
        return False
