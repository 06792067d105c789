"""Learned rip-up beside random rip-up, from the same start and for the same time."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from floorplan_agents import draft
from floorplan_agents.ripup import RipUpPlacer
from floorplan_agents.task import EVALUATION_SEED
from floorplan_bench.policies import paired_lead
from floorplan_env import Design, generate, grade
from floorplan_env.errors import InputError

FEWEST_MACROS = 30
MOST_MACROS = 1_000


class Pair(NamedTuple):
    """The wirelengths of one design and seed."""

    start: float
    random: float
    learned: float
    legal: bool  # both results


class Summary(NamedTuple):
    """Shares by which the wires are shorter, as geometric means."""

    name: str
    random: float  # than the start's
    learned: float
    lead: float  # learned, than random
    margin: float | None  # half the width of the lead's 95% interval
    wins: int
    legal: int
    pairs: int


def unseen_chips(count: int) -> list[Design]:
    """Their sizes are spread evenly in the logarithm."""
    sizes = np.geomspace(FEWEST_MACROS, MOST_MACROS, count).round().astype(int).tolist()
    return [generate(EVALUATION_SEED + i, macros) for i, macros in enumerate(sizes)]


def run_pair(design: Design, learned: RipUpPlacer, seconds: float, seed: int) -> Pair:
    start = draft(design, seed=seed)
    if not (length := grade(design, start).hpwl):
        raise InputError(f"{design.name} has no wires to shorten; choose another design")
    random, ours = (
        grade(
            design, placer.place(design, objective="hpwl", seconds=seconds, seed=seed, start=start)
        )
        for placer in (RipUpPlacer("random"), learned)
    )
    return Pair(length, random.hpwl, ours.hpwl, random.legal and ours.legal)


def summarise(name: str, samples: Sequence[Sequence[Pair]]) -> Summary:
    """The interval is over the samples, each of which is the mean of its pairs."""
    random = [fmean(math.log(one.random / one.start) for one in pairs) for pairs in samples]
    learned = [fmean(math.log(one.learned / one.start) for one in pairs) for pairs in samples]
    lead = fmean(random) - fmean(learned)
    pairs = [one for sample in samples for one in sample]
    return Summary(
        name=name,
        random=-math.expm1(fmean(random)),
        learned=-math.expm1(fmean(learned)),
        lead=-math.expm1(-lead),
        margin=paired_lead(random, learned)[1] if len(samples) > 1 else None,
        wins=sum(one.learned < one.random for one in pairs),
        legal=sum(one.legal for one in pairs),
        pairs=len(pairs),
    )
