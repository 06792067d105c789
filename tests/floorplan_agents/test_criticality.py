"""The slack through each macro, which the parts' searches steer by."""

import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents.criticality import Criticality
from floorplan_env.model.geometry import geometry
from floorplan_env.timing.timer import node_table
from support.designs import scattered


@pytest.mark.parametrize("seed", range(3))
def test_a_macro_s_slack_is_at_most_that_of_each_path_through_it(seed):
    design = fe.load_design(f"soc:{seed}")
    placement = scattered(design, np.random.default_rng(seed))
    criticality = Criticality(design)
    criticality.time(node_table(geometry(placement)))
    names = [macro.name for macro in design.macros]
    slacks = dict(zip(names, 1e3 * criticality.slacks.by_node, strict=False))
    worst, *others = fe.analyse_timing(placement).paths(20)
    assert min(slacks.values()) == pytest.approx(worst.slack_ps)
    on_worst = [slacks[name] for name in worst.nodes if name in slacks]
    assert on_worst == pytest.approx([worst.slack_ps] * len(on_worst))
    for path in others:
        assert all(slacks.get(name, -np.inf) <= path.slack_ps + 1e-6 for name in path.nodes)
