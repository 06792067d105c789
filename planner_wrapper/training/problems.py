"""The designs, starts, goals and budgets that training draws."""

import math
from typing import NamedTuple

import numpy as np

import floorplan_env as fe
from floorplan_agents.drafting.coarse import CoarseToFine
from floorplan_agents.outline import outline_within
from floorplan_agents.repair import legalise
from floorplan_agents.task import DRAWN_SEEDS
from floorplan_env.limits import SMALLEST
from floorplan_env.measures import measure
from floorplan_env.model.clocks import Corner
from floorplan_env.timing.defaults import corners_of
from floorplan_env.timing.report import PICO
from planner_wrapper.goals.goal import Goal

# Each of these pairs is a range, which is drawn evenly in its logarithm.
MACROS = (50, 1_000)
WORK_PER_MACRO = (1_500, 15_000)
MOST_WORK = 1_600_000
# The ranges of thresholds, as shares of a draft's figures. About half can be reached.
SHARES = {
    "hpwl": (0.93, 1.01),
    "power_mw": (0.985, 1.003),
    "area": (0.95, 1.0),
    "congestion": (0.1, 1.0),  # of what passes `MACRO_CONGESTION`
}
MACRO_CONGESTION = 0.6  # that the macros of a `soc` design cause by themselves
SLACKS_PS = (-10.0, 8.0)
MOST_SLACK_PS = 25.0  # against which a goal with no threshold is judged
WIRE_SCALES = (0.7, 1.4)  # of a further corner
CELLS_FOR_WIRES = 0.1  # the share by which its cells are faster, for each of its wires' delay

SOC_SHARE = 0.85  # of the designs. The others are chips, which have no timing
MOST_CHIP_MACROS = 250
UTILISATIONS = (0.4, 0.7)  # of a chip. A fuller one takes seconds to legalise
DRAFTED_SHARE = 0.2  # of the starts. The others are packed with no regard for the nets
OPEN_ENDED_SHARE = 0.12  # of the goals, which have no threshold
WORDS = {"hpwl": "wirelength", "power_mw": "power", "area": "area", "congestion": "congestion"}


class Problem(NamedTuple):
    start: fe.Placement
    goal: Goal
    budget: int
    thresholds: Goal  # for the reward: the goal's own, or hidden ones if the goal has none


def draw_problem(random: np.random.Generator) -> Problem:
    """Draw a start, a goal and a budget, on a design whose seed no evaluation uses."""
    macros = round(_log_uniform(random, *MACROS))
    seed = int(random.integers(*DRAWN_SEEDS))
    is_soc = random.random() < SOC_SHARE
    if is_soc:
        design = fe.load_design(f"soc:{seed}:{macros}")
    else:
        design = fe.generate(seed, macros=min(macros, MOST_CHIP_MACROS), utilisation=UTILISATIONS)
    slack_ps = random.uniform(*SLACKS_PS) if is_soc else None
    if is_soc and random.random() < 0.5:
        design = _with_corners(design, random)
    slack = None if slack_ps is None else slack_ps / PICO
    draft = next(CoarseToFine(design, outline_within(design, math.inf), slack, 3).drafts(0))
    is_drafted = random.random() < (DRAFTED_SHARE if is_soc else 0.5)
    start = legalise(draft) if is_drafted else _packed(design)

    chances = [0.15, 0.27, 0.28, 0.3] if is_soc else [0.6, 0.0, 0.1, 0.3]
    metric = str(random.choice(list(SHARES), p=chances))
    is_open_ended = random.random() < OPEN_ENDED_SHARE
    share = SHARES[metric][0] if is_open_ended else random.uniform(*SHARES[metric])
    value = measure(draft)[metric]
    floor = min(MACRO_CONGESTION if is_soc else math.inf, 0.9 * value) * (metric == "congestion")
    quality = {metric: floor + share * (value - floor)}
    words = f"Minimise {WORDS[metric]}"
    if slack_ps is not None and not is_open_ended:
        quality["timing_slack_ps"] = slack_ps
        words = "Optimize timing"
    elif is_soc and random.random() < 0.5:
        quality = {"timing_slack_ps": MOST_SLACK_PS}
        words = "Optimize timing"
    thresholds = Goal(words, quality=quality)
    budget = min(macros * _log_uniform(random, *WORK_PER_MACRO), MOST_WORK)
    return Problem(start, Goal(words) if is_open_ended else thresholds, round(budget), thresholds)


def _packed(design: fe.Design) -> fe.Placement:
    """With no time to search, `legalise` packs on a skyline. A tight design needs the search."""
    return legalise(legalise(fe.Placement(design, {}), seconds=SMALLEST))


def _with_corners(design: fe.Design, random: np.random.Generator) -> fe.Design:
    """Under its own clock, and in two corners that trade cells' delay against wires'."""
    mode = corners_of(design)[0].mode
    corners = [
        Corner(f"corner{number}", mode, 1 + CELLS_FOR_WIRES * min(1 - wires, 0.1), wires)
        for number, wires in enumerate([1.0, *random.uniform(*WIRE_SCALES, 2).tolist()])
    ]
    return fe.load_design(design, intent=fe.Intent(fe.Constraints(corners=tuple(corners))))


def _log_uniform(random: np.random.Generator, least: float, most: float) -> float:
    return math.exp(random.uniform(math.log(least), math.log(most)))
