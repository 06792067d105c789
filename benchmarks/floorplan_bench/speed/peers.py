"""The environments of MaskPlace and EfficientPlace, run from a user's own checkouts.

Their stepping code runs unchanged. Only what they import for reading files, plotting and the old
`gym` is replaced, so that both take our design and need no further packages.
"""

import io
import runpy
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from floorplan_bench.speed.environments import PEER_GRID, least_wire
from floorplan_bench.speed.timing import Workload
from floorplan_env import Design
from floorplan_env.errors import InputError, needs_extra
from floorplan_env.kernels.records import Array


def maskplace(checkout: Path, design: Design) -> Workload:
    absent = SimpleNamespace(PlaceDB=None, pyplot=None, patches=None)
    stand_ins = ("place_db", "matplotlib", "matplotlib.pyplot", "matplotlib.patches")
    module = run_file(
        checkout / "maskplace/place_env/place_env.py",
        {"gym": gymnasium, **dict.fromkeys(stand_ins, absent)},
    )
    with redirect_stdout(io.StringIO()):
        env = module["PlaceEnv"](_database(design), len(design.macros), PEER_GRID)
    return _episode(env, lambda state: state[1:-2].reshape(-1, PEER_GRID, PEER_GRID))


def efficientplace(checkout: Path, design: Design) -> Workload:
    with needs_extra("train"):
        import torch
    torch.set_num_threads(1)
    reader = SimpleNamespace(PlaceDB=lambda *_: _database(design))
    module = run_file(checkout / "src/environment.py", {"src": reader, "src.place_db": reader})
    env = module["Environment"](design.name, "", 1, 1e4, 1e3, len(design.macros), PEER_GRID)
    return _episode(env, np.asarray)


def _episode(env: Any, planes: Callable[[Any], Array]) -> Workload:
    """Both keep a canvas, a wire mask and a position mask, in that order."""
    state = env.reset()
    ended = False
    actions = []
    while not ended:
        actions.append(least_wire(*planes(state)[1:3]))
        state, _, ended, _ = env.step(actions[-1])

    def run() -> None:
        env.reset()
        for action in actions:
            env.step(action)

    return Workload(run, len(actions))


def run_file(path: Path, stand_ins: dict[str, Any]) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: missing; give the top folder of the peer's repository")
    replaced = {name: sys.modules[name] for name in stand_ins if name in sys.modules}
    search_path = list(sys.path)
    sys.modules.update(stand_ins)
    try:
        return runpy.run_path(str(path))
    finally:
        for name in stand_ins:
            del sys.modules[name]
        sys.modules.update(replaced)
        sys.path[:] = search_path


def _database(design: Design) -> SimpleNamespace:
    """The design as both peers hold it: largest macro first, and one pin a macro on each net."""
    if design.terminals or design.blockages or any(macro.fixed for macro in design.macros):
        raise InputError(f"{design.name}: the peers place free macros alone; give such a design")
    macros = sorted(design.macros, key=lambda macro: -macro.area)
    nets: dict[int, Any] = {}
    nets_of: dict[str, set[int]] = {macro.name: set() for macro in macros}
    for index, net in enumerate(design.nets):
        pins = {pin.node: {"x_offset": pin.dx, "y_offset": pin.dy} for pin in net.pins}
        nets[index] = {"id": index, "nodes": pins}
        for name in pins:
            nets_of[name].add(index)
    side = max(design.die.width, design.die.height)
    return SimpleNamespace(
        node_cnt=len(macros),
        net_cnt=len(nets),
        max_width=side,
        max_height=side,
        node_id_to_name=[macro.name for macro in macros],
        node_info={macro.name: {"x": macro.width, "y": macro.height} for macro in macros},
        net_info=nets,
        node_to_net_dict=nets_of,
        port_to_net_dict={},
    )
