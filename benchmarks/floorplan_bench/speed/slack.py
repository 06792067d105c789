"""Static timing of a generated system on a chip, in one corner and in many."""

from dataclasses import replace

from floorplan_bench.speed.timing import Measure, Workload, duration, seconds_per_unit
from floorplan_env import Constraints, Corner, Intent, analyse_timing, load_design
from floorplan_env.model.geometry import geometry
from floorplan_env.soc.generator import reference_placement
from floorplan_env.timing.defaults import corners_of
from floorplan_env.timing.timer import Timer, node_table, timer_of

MACROS = 1_000
CORNERS = 8


def measure(rounds: int) -> list[Measure]:
    """Every call times the whole design afresh. Only its graph is kept, and is measured apart."""
    one = reference_placement(0, MACROS)
    design = one.design
    nodes = node_table(geometry(one))
    mode = corners_of(design)[0].mode
    corners = tuple(Corner(f"c{i}", mode, 1 + i / 20) for i in range(CORNERS))
    many = replace(one, design=load_design(design, intent=Intent(Constraints(corners))))
    timer = timer_of(design)
    rows = {
        "one_corner": ("analyse_timing, one corner", Workload(lambda: analyse_timing(one), 1)),
        "many_corners": (
            f"analyse_timing, each of {CORNERS} corners",
            Workload(lambda: analyse_timing(many), CORNERS),
        ),
        "kernel": ("the kernel alone, one corner", Workload(lambda: timer(nodes), 1)),
        "paths": ("tracing five paths", Workload(analyse_timing(one).paths, 1)),
        "graph": ("building the graph, once", Workload(lambda: Timer(design, corners[:1]), 1)),
    }
    times = seconds_per_unit({key: workload for key, (_, workload) in rows.items()}, rounds)
    return [duration(key, label, times[key], "us") for key, (label, _) in rows.items()]
