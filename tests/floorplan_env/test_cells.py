"""Grouping cells, the two views, and the analytic placer."""

import sys
import tomllib
from dataclasses import replace
from importlib.metadata import PackageNotFoundError

import numpy as np
import pytest
from packaging.requirements import Requirement

import floorplan_env as fe
from floorplan_env.cells import partition
from floorplan_env.cells.views import design_of
from floorplan_env.model.chip import Chip
from floorplan_env.model.design import source_of
from floorplan_env.model.standard_cells import StandardCells, Wires
from support import clustered
from support.designs import random_design
from support.shortcuts import loaded_once

FIRST_CELL = 3


def chip(cliques=8, size=30):
    """Two macros, a port, and tight groups of cells in shuffled order that a chain joins."""
    rng = np.random.default_rng(0)
    groups = FIRST_CELL + rng.permutation(cliques * size).reshape(cliques, size)
    nets = [rng.choice(group, 3, replace=False) for group in groups for _ in range(4 * size)]
    nets += [groups[i : i + 2, 0] for i in range(cliques - 1)]
    nets += [[0, groups[0, 0]], [0, groups[0, 1]], [0, 2], [1, groups[1, 0], 0, 2]]
    macros = [fe.Macro("a", 9, 9), fe.Macro("b", 5, 5, fixed=fe.Position(-5, 98))]
    frame = fe.Design("d", fe.Die(100, 100), macros, terminals=[fe.Terminal("p", 0, 50)])
    node = np.concatenate(nets)
    degrees, offset = np.array([len(net) for net in nets]), np.zeros((len(node), 2))
    wires = Wires(degrees, node, offset, np.ones(len(nets)), [None] * len(nets))
    return Chip(
        frame, StandardCells(np.tile([2.0, 1.0], (cliques * size, 1))), wires, (), None
    ), groups - FIRST_CELL


def test_clustering_finds_planted_groups_and_keeps_area_and_connections():
    source, groups = chip()
    design = design_of(source, "clustered", 8)
    cluster_of = source_of(design).cluster_of
    assert [len(set(cluster_of[group])) for group in groups] == [1] * 8
    assert [c.width * c.height for c in design.clusters] == pytest.approx([60] * 8)
    # The nets inside groups go, and the two from `a` to the first group become one.
    assert sorted(net.weight for net in design.nets) == [1] * 9 + [2]
    assert design.view == "clustered"


def test_groups_are_cached_and_a_damaged_cache_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOORPLAN_CACHE", str(tmp_path))
    first = design_of(chip()[0], "clustered", 5)
    (path,) = tmp_path.rglob("*.npy")
    path.write_bytes(path.read_bytes()[:50])
    assert design_of(chip()[0], "clustered", 5) == first
    monkeypatch.setattr(partition, "_metis", lambda *_: pytest.fail("grouped again"))
    assert design_of(chip()[0], "clustered", 5) == first


def test_zeroed_bytes_in_the_cache_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOORPLAN_CACHE", str(tmp_path))
    first = design_of(chip()[0], "clustered", 5)
    (path,) = tmp_path.rglob("*.npy")
    whole = path.read_bytes()
    path.write_bytes(whole[:300] + bytes(400) + whole[700:])
    assert design_of(chip()[0], "clustered", 5) == first
    assert path.read_bytes() == whole


def test_without_pymetis_the_macros_view_works_and_clustering_names_it(monkeypatch):
    def missing(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr(partition, "version", missing)
    monkeypatch.setitem(sys.modules, "pymetis", None)
    assert len(design_of(chip()[0], "macros", None).macros) == 2
    with pytest.raises(fe.FloorplanError, match=r"needs pymetis.*--view macros"):
        design_of(chip()[0], "clustered", 5)


@pytest.mark.parametrize(
    ("system", "machine", "has_wheel"),
    [
        ("linux", "x86_64", True),
        ("darwin", "arm64", True),
        ("darwin", "x86_64", True),
        ("linux", "aarch64", False),
        ("win32", "AMD64", False),
    ],
)
def test_pymetis_is_required_only_where_it_has_a_wheel(pytestconfig, system, machine, has_wheel):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    (pymetis,) = (Requirement(line) for line in project["dependencies"] if "pymetis" in line)
    platform = {"sys_platform": system, "platform_machine": machine}
    assert pymetis.marker.evaluate(platform) == has_wheel


@pytest.mark.parametrize(("asked", "made"), [(1, 1), (240, 240), (1000, 240)])
def test_any_number_of_clusters(asked, made):
    assert len(design_of(chip()[0], "clustered", asked).clusters) == made


def test_the_macros_view_frees_macros_holds_them_and_keeps_nets_between_them():
    design = design_of(chip()[0], "macros", None)
    assert (design.view, design.clusters, design.die) == ("macros", (), fe.Die(105, 103))
    assert (design.origin, design.terminals[0].x) == ((-5, 0), 5)
    assert [macro.fixed for macro in design.macros] == [None, None]
    assert [[pin.node for pin in net.pins] for net in design.nets] == [["b", "a", "p"]]
    assert fe.load_design(design_of(chip()[0], "clustered", 8), view="macros") == design
    with pytest.raises(fe.FloorplanError, match="has no cells to cluster"):
        fe.load_design(design, view="clustered")


def test_clusters_keep_off_macros_and_each_other_and_follow_their_nets():
    design = clustered.small_chip(np.random.default_rng(0))
    macros = {f"ram{i}": fe.Position(10 + 19 * (i % 4), 28 + 15 * (i // 4)) for i in range(12)}
    placed = fe.place_clusters(fe.Placement(design, macros))
    assert placed.macros == macros
    assert fe.grade(design, placed).legal
    assert placed == fe.place_clusters(placed)
    assert (fe.proxy_cost(placed).density_map - 1).clip(0).sum() < 0.15 * 40 * 36 / (100 / 32) ** 2

    spots = list(placed.clusters.values())
    np.random.default_rng(0).shuffle(spots)
    shuffled = replace(placed, clusters=dict(zip(placed.clusters, spots, strict=True)))
    assert fe.grade(design, placed).hpwl < 0.6 * fe.grade(design, shuffled).hpwl


@pytest.mark.parametrize("seed", range(40))
def test_clusters_always_land_on_the_die(seed):
    rng = np.random.default_rng(seed)
    design = clustered.with_clusters(random_design(rng), rng)
    extra = [fe.Cluster("lonely", 1, 1), fe.Cluster("huge", 100, 100)][: seed % 3]
    design = replace(design, clusters=[*design.clusters, *extra])
    macros = {m.name: fe.Position(*rng.uniform(-9, 30, 2)) for m in design.macros[1:]}
    offenders = fe.grade(design, fe.place_clusters(fe.Placement(design, macros))).offenders
    assert not offenders & {cluster.name for cluster in design.clusters}


def test_on_ariane_it_comes_near_the_supplied_clusters(data):
    folder = data / "ct" / "ariane133_ng45"
    design = loaded_once(folder / "netlist.pb.txt.gz")
    supplied = fe.load_placement(folder / "legalized.plc", design)
    assert fe.proxy_cost(fe.place_clusters(supplied)).total < 1.03 * fe.proxy_cost(supplied).total
