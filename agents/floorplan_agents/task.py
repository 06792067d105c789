"""What an agent is trained or evaluated on: one design, a generated family, or a set of those."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from floorplan_env import ChipGenerator, Design, load_design
from floorplan_env.catalogue.entries import is_catalogued
from floorplan_env.chips.generator import CHIP
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.loading import DesignSource, Shaping, is_named, tier_of
from floorplan_env.model.tiers import natural
from floorplan_env.soc import SOC, is_soc

DRAWN_SEEDS = (2**32, 2**62)  # the range of training's designs, which no evaluation meets
VALIDATION_SEED = 2**63  # past the seeds of training, and far from those of any evaluation
EVALUATION_SEED = 1_000_000  # the first of those that runs and benchmarks report on
MOST_SOC_MACROS = 43  # unless its name gives a count

TaskSource = DesignSource | Sequence[DesignSource]


@dataclass(frozen=True)
class Task:
    """One design, or a family that has a design for each seed."""

    name: str
    design: Design  # of a family, an example: a tier's is its reference task
    tier: str | None  # set if a tier's environment draws each episode's design
    shaping: Shaping = field(default_factory=Shaping)
    family: str | None = None  # set if each seed has a design of its own
    generator: ChipGenerator | None = None  # of a family of chips
    macros: int | None = None  # of a family such as `soc::200`

    @classmethod
    def load(cls, source: DesignSource, reference: bool, shaping: Shaping) -> "Task":
        """A tier's bare name means its generated designs, unless `reference` is set.

        Others are `soc` and `chip`, also by their macros: `soc::200`, `chip::100`, `chip::20-100`.
        """
        tier = tier_of(source) if ":" not in str(source) else None
        if reference and tier is None:
            raise InputError(f"{source} is not a tier, so it has no reference task; drop reference")
        if _is_chip_family(source):
            name, generator = _chip_family(str(source))
            return cls(name, load_design(generator(0), **shaping), None, shaping, name, generator)
        if _is_sized_soc(source):
            with errors_prefixed(str(source)):
                if (macros := natural(str(source).partition("::")[2])) < 0:
                    raise InputError(f"give the macros as in {SOC}::200")
                design = load_design(f"{SOC}:0:{macros}", **shaping)
            name = f"{SOC}::{macros}"
            return cls(name, design, None, shaping, name, macros=macros)
        design = load_design(source, **shaping)
        drawn = tier.name if tier and not reference else None
        soc = SOC if is_soc(source) and ":" not in str(source) else None
        family = drawn or soc
        name = family or (str(source) if is_catalogued(source) else design.name)
        return cls(name, design, drawn, shaping, family)

    def design_of(self, seed: int) -> Design:
        if self.family is None:
            return self.design
        if self.macros:
            return load_design(f"{SOC}:{seed}:{self.macros}", **self.shaping)
        source = self.generator(seed) if self.generator else f"{self.family}:{seed}"
        return load_design(source, **self.shaping)

    @property
    def most_macros(self) -> int:
        """No design of the task has more."""
        if self.generator:
            return self.generator.most_macros
        return MOST_SOC_MACROS if self.family == SOC else len(self.design.macros)

    def env_options(self) -> dict[str, Any]:
        """The options under which `Design-v1` and `Refine-v0` play `design_of` the reset's seed."""
        designs: Any = self.design_of if self.family else self.design
        if self.generator and not self.shaping:  # which an environment draws from far faster
            designs = self.generator
        return {"design": designs, "max_macros": self.most_macros}


@dataclass(frozen=True)
class TaskSet:
    """Designs and families, which take turns as the seed rises."""

    tasks: tuple[Task, ...]

    @classmethod
    def load(cls, sources: TaskSource, reference: bool, shaping: Shaping) -> "TaskSet":
        """Load one source or several, each as `Task.load` does."""
        tasks = tuple(Task.load(source, reference, shaping) for source in sources_of(sources))
        if not tasks:
            raise InputError("the list of designs is empty; give at least one")
        seen: dict[str, Task] = {}
        for task in tasks:
            first = seen.setdefault(task.family or task.design.hash, task)
            if first is not task:
                raise InputError(f"{_repeat_text(task, first)}; give each design once")
        return cls(tasks)

    @property
    def names(self) -> tuple[str, ...]:
        """One for each task. Where two designs have one name, the second is `name#2`."""
        counts: Counter[str] = Counter()
        names = []
        for task in self.tasks:
            counts[task.name] += 1
            count = counts[task.name]
            names.append(task.name if count == 1 else f"{task.name}#{count}")
        return tuple(names)

    @property
    def has_family(self) -> bool:
        return any(task.family for task in self.tasks)

    @property
    def most_macros(self) -> int:
        return max(task.most_macros for task in self.tasks)

    def task_of(self, seed: int) -> Task:
        return self.tasks[seed % len(self.tasks)]

    def design_of(self, seed: int) -> Design:
        return self.task_of(seed).design_of(seed)

    def env_options(self) -> dict[str, Any]:
        """The options under which `Design-v1` and `Refine-v0` play `design_of` the reset's seed."""
        if len(self.tasks) == 1:
            return self.tasks[0].env_options()
        designs = self.design_of if self.has_family else [task.design for task in self.tasks]
        return {"design": designs, "max_macros": self.most_macros}

    def check_apart_from(self, trained: "TaskSet") -> None:
        """Refuse held-out designs that are among those trained on, under any name."""
        hashes = {task.design.hash: task for task in trained.tasks if not task.family}
        for task in self.tasks:
            if not task.family and task.design.hash in hashes:
                raise InputError(
                    f"{_repeat_text(task, hashes[task.design.hash])}, so it cannot be held out; "
                    "take it out of one of the two sets"
                )


def is_family(source: object) -> bool:
    """Whether it names a family, which `load_design` takes for one design or not at all."""
    is_bare = isinstance(source, str) and ":" not in source
    return _is_chip_family(source) or _is_sized_soc(source) or (is_bare and is_named(str(source)))


def _is_sized_soc(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(f"{SOC}::")


def _is_chip_family(source: object) -> bool:
    return isinstance(source, str) and source.lower().partition("::")[0] == CHIP


def _chip_family(source: str) -> tuple[str, ChipGenerator]:
    """The usual spelling and the generator of `chip`, `chip::MACROS` or `chip::FEWEST-MOST`."""
    _, colons, counts = source.partition("::")
    if not colons:
        return CHIP, ChipGenerator()
    first, dash, last = counts.partition("-")
    fewest = natural(first)
    most = natural(last) if dash else fewest
    with errors_prefixed(source):
        if not 0 <= fewest <= most:
            raise InputError(f"give the macros as in {CHIP}::100, or as in {CHIP}::20-100")
        if fewest == most:
            return f"{CHIP}::{most}", ChipGenerator(most)
        return f"{CHIP}::{fewest}-{most}", ChipGenerator((fewest, most))


def sources_of(sources: TaskSource) -> list[DesignSource]:
    """One source or several, as a list."""
    if isinstance(sources, Sequence) and not isinstance(sources, str):
        return list(sources)
    return [sources]


def _repeat_text(task: Task, first: Task) -> str:
    if task.name == first.name:
        return f"{task.name} is given twice"
    return f"{task.name} is the same design as {first.name}"
