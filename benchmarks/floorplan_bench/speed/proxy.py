"""The proxy cost of Ariane, beside the TILOS evaluator from a user's own checkout."""

import io
import logging
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from floorplan_bench.speed.peers import run_file
from floorplan_bench.speed.timing import Measure, Workload, duration, ratios, seconds_per_unit
from floorplan_env import load_design, load_placement, place_clusters, proxy_cost
from floorplan_env.catalogue.store import path_of
from floorplan_env.files import read_bytes
from floorplan_env.planted import planted_placement

DESIGN = "ct:ariane133"
NETLIST = f"{DESIGN}/netlist.pb.txt.gz"
PLACEMENT = f"{DESIGN}/legalized.plc"

Terms = list[float]


def measure(rounds: int, checkout: Path | None) -> tuple[list[Measure], dict[str, Terms]]:
    """The times, and the three terms as each evaluator gives them."""
    placement = load_placement(PLACEMENT, load_design(DESIGN))
    cost = proxy_cost(placement)
    terms = {"ours": [cost.wirelength, cost.density, cost.congestion]}
    workloads = {
        "cost": Workload(lambda: proxy_cost(placement), 1),
        "clusters": Workload(lambda: place_clusters(placement), 1),
    }
    if checkout:
        workloads["tilos"] = _tilos(checkout, terms.setdefault("TILOS", []))
    times = seconds_per_unit(workloads, rounds)
    labels = {
        "cost": "proxy_cost, Ariane",
        "clusters": "place_clusters",
        "tilos": "TILOS evaluator",
    }
    measures = [duration(key, labels[key], times[key], "ms") for key in times]
    if checkout:
        gain = ratios(times["tilos"], times["cost"])
        measures.append(Measure("gain", "proxy_cost beside TILOS", gain))
    return measures, terms


def tenfold(rounds: int) -> list[Measure]:
    """How the proxy cost's time grows from 300 macros to 3,000, on Expert designs."""
    workloads = {}
    for count in (300, 3_000):
        planted = planted_placement(load_design(f"expert:0:{count}"))
        assert planted
        workloads[str(count)] = Workload(partial(proxy_cost, planted), 1)
    usual, large = seconds_per_unit(workloads, rounds).values()
    return [
        duration("proxy", "Proxy cost, 300 macros", usual, "ms"),
        Measure("proxy_tenfold", "  its time at 3,000", ratios(large, usual)),
    ]


def _tilos(checkout: Path, terms: Terms) -> Workload:
    """Its code runs unchanged, without the packages that it logs and plots with."""
    absent = SimpleNamespace(logging=logging, pyplot=None, Rectangle=None)
    stand_ins = ("absl", "matplotlib", "matplotlib.pyplot", "matplotlib.patches")
    source = checkout / "CodeElements/Plc_client/plc_client_os.py"
    module = run_file(source, dict.fromkeys(stand_ins, absent))
    plc = str(path_of(PLACEMENT))
    with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        netlist = Path(folder, "netlist.pb.txt")
        netlist.write_bytes(read_bytes(path_of(NETLIST)))
        peer = module["PlacementCost"](netlist.as_posix())
        peer.restore_placement(plc, ifReadComment=True)

    def run() -> None:
        terms[:] = peer.get_cost(), peer.get_density_cost(), peer.get_congestion_cost()

    # It caches its costs until the placement is restored.
    return Workload(run, 1, prepare=lambda: peer.restore_placement(plc))
