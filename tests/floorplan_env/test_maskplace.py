"""The `maskplace` view, held to what MaskPlace's own code gave on the same files."""

import hashlib
import json
import lzma
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.formats.ispd import maskplace
from support.placement_sets import SMALL_SET, write_small_set

# From `PlaceDB`, `PlaceEnv` and `comp_res` of github.com/laiyao1/maskplace at 9c7b72f, with its
# random ties of order broken by the order in the file. Each step took `chosen_cell`.
IBM01 = {
    "macros": 492,
    "side": 2337,
    "macros_in_order": "9b801fc856fd91f7",
    "nets": 1154,
    "pins": 2420,
    "pins_in_order": "fda64a175ed8d89d",
    "free_cells": "881a7972f692929d",
    "hpwl": 1335570.6696,
}
ADAPTEC1 = {"macros": 543, "side": 11589, "macros_in_order": "8add581ccce3130b"}


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def chosen_cell(is_free, step):
    """One of the 50 lowest free cells of a mask by (y, x), as y * 224 + x."""
    cells = np.flatnonzero(is_free)[:50]
    return int(cells[7 * step % len(cells)])


def write_ibm01(data, folder):
    """ibm01 in the form of ISPD 2005, with made-up offsets and a second pin on some macros."""
    source = data / "bookshelf/headerless/ibm01/ibm01"

    def rows(suffix):
        lines = source.with_suffix(suffix).read_text().splitlines()
        return [line.split() for line in lines if line.strip() and not line.startswith("Num")]

    sizes = {name: (int(width), int(height)) for name, width, height, *_ in rows(".nodes")}
    fixed = {name for name, size in sizes.items() if name[0] == "p" or size[1] > 16}
    corners = {name: (x, y) for name, x, y, *_ in rows(".pl")}
    nets = []
    for line, (name, direction, *_) in enumerate(rows(".nets")):
        if name == "NetDegree":
            nets.append([])
            continue
        width, height = sizes[name]
        if name in fixed and line % 3 == 0:
            nets[-1].append(f"\to{name} I : {width / 4} {-height / 2}\n")
        nets[-1].append(f"\to{name} {direction} : {width * (line % 5 - 2) / 4} {height / 2}\n")
    files = {
        "nodes": [f"\to{n} {w} {h}{' terminal' * (n in fixed)}\n" for n, (w, h) in sizes.items()],
        "pl": ["o{} {} {} : N\n".format(name, *corners.get(name, (0, 0))) for name in sizes],
        "nets": [f"NetDegree : {len(pins)} n{i}\n{''.join(pins)}" for i, pins in enumerate(nets)],
    }
    for kind, lines in files.items():
        (folder / f"ibm01.{kind}").write_text("".join(lines))
    return folder / "ibm01.nodes"


def test_ibm01_is_reduced_and_played_as_maskplace_does(data, tmp_path):
    design = fe.load_design(write_ibm01(data, tmp_path), view="maskplace")
    env = gym.make("Floorplan/Design-v0", design=design, orientations="fixed")
    free_cells = []
    env.reset(seed=0)
    for step in range(len(design.macros)):
        mask = env.unwrapped.action_masks()
        free_cells.append(int(mask.sum()))
        *_, info = env.step(chosen_cell(mask, step))
    assert info["legal"]
    assert {
        "macros": len(design.macros),
        "nets": len(design.nets),
        "pins": design.pin_count,
        "side": design.die.width,
        "macros_in_order": digest([(m.name, m.width, m.height) for m in design.macros]),
        "pins_in_order": digest([[(p.node, p.dx, p.dy) for p in n.pins] for n in design.nets]),
        "free_cells": digest(free_cells),
        "hpwl": round(info["hpwl"], 4),
    } == IBM01


def test_adaptec1_has_maskplaces_macros_and_canvas(catalogue_data):
    with pytest.warns(fe.FloorplanWarning, match="the design has no nets"):
        design = fe.load_design("ispd:adaptec1", view="maskplace")
    assert {
        "macros": len(design.macros),
        "side": design.die.height,
        "macros_in_order": digest([(m.name, m.width, m.height) for m in design.macros]),
    } == ADAPTEC1


@pytest.fixture
def small(folder):
    return write_small_set(folder)


def test_terminals_become_free_macros_with_their_first_pins(small):
    assert fe.load_design(small, view="maskplace") == fe.Design(
        "small",
        fe.Die(448, 448),
        [
            fe.Macro("rom", 60, 48, ("N",)),
            fe.Macro("ram", 100, 120, ("N",)),
            fe.Macro("pad", 4, 4, ("N",)),
        ],
        [
            fe.Net([fe.Pin("ram", 10, 20), fe.Pin("rom", -5, 0)]),
            fe.Net([fe.Pin("pad"), fe.Pin("rom", 30, 24)]),
        ],
        pitch=2,
        view="maskplace",
    )


def test_a_set_whose_terminals_are_pads_keeps_its_movable_macros(catalogue_data):
    design = fe.load_design("ibm:ibm01-cells", view="maskplace")
    usual = fe.load_design("ibm:ibm01-cells", view="macros")
    assert {macro.name for macro in design.macros} == {macro.name for macro in usual.macros}
    assert (len(design.nets), design.terminals) == (len(usual.nets), ())


def test_a_set_with_no_terminal_keeps_its_die(small):
    small.write_text(SMALL_SET["nodes"].replace("terminal_NI", "").replace("terminal", ""))
    design = fe.load_design(small, view="maskplace")
    assert ([macro.name for macro in design.macros], design.die.width) == (["ram", "rom"], 400)


def test_the_grid_is_the_views(small):
    with gym.make("Floorplan/Design-v0", design=small, view="maskplace:448") as env:
        assert (env.observation_space["occupancy"].shape, env.unwrapped.design.pitch) == (
            (448, 448),
            1,
        )
    with pytest.warns(fe.FloorplanWarning, match='view="maskplace:448"'):
        gym.make("Floorplan/Design-v0", design=small, view="maskplace", grid=448)
    fe.save_design(fe.load_design(small, view="maskplace:448"), "saved.json")
    assert fe.load_design("saved.json").pitch == 1
    assert fe.load_design("saved.json", view="maskplace") == fe.load_design(small, view="maskplace")


@pytest.mark.parametrize("agent", ["greedy", "anneal --moves 2000"])
def test_a_placement_is_on_the_grid_and_goes_back_into_the_set(small, printed, agent):
    placed = printed(f"place {small} --view maskplace:7 --agent {agent} --out placed.pl --json")
    rows = {
        name: row for name, *row in map(str.split, Path("placed.pl").read_text().split("\n")[2:-1])
    }
    assert list(rows) == ["a", "b", "ram", "rom", "pad", "bump"]
    assert all(float(rows[name][i]) % 64 == 0 for name in ("ram", "rom", "pad") for i in (0, 1))
    assert {rows[name][3] for name in ("ram", "rom", "pad")} == {"N"}
    scored = printed(f"score {small} placed.pl --view maskplace:7 --json")
    assert (scored["legal"], scored["hpwl"], scored["view"]) == (True, placed["hpwl"], "maskplace")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hard --view maskplace", "is of a Bookshelf placement set"),
        ("chip.def --view maskplace", "is of a Bookshelf placement set"),
        ("small.nodes --view maskplace:0", "grid is 0"),
        ("small.nodes --view maskplace:fine", "grid is 'fine'"),
        ("small.nodes --view maskplace --keep-fixed", "frees every macro"),
        ("small.nodes --view maskplace --clusters 3", "no standard cells to group"),
    ],
)
def test_bad_input(small, call, arguments, message):
    status, _, err = call(f"info {arguments}")
    assert (status, message in err) == (2, True)


def test_too_many_terminals_are_refused_before_the_nets_are_read(small, monkeypatch):
    monkeypatch.setattr(maskplace, "MAX_MACROS", 2)
    small.with_suffix(".nets").write_text("not nets")
    with pytest.raises(InputError, match="its 3 terminals would all be macros"):
        fe.load_design(small, view="maskplace")


def test_a_set_may_be_packed_with_xz(small, monkeypatch):
    design = fe.load_design(small, view="maskplace")
    for kind, text in SMALL_SET.items():
        Path(f"small.{kind}").unlink()
        Path(f"small.{kind}.xz").write_bytes(lzma.compress(text.encode()))
    assert fe.load_design("small.nodes.xz", view="maskplace") == design
    fe.save_design(design, "design.json.xz")
    assert b"floorplan-design" in lzma.decompress(Path("design.json.xz").read_bytes())

    nets = Path("small.nets.xz")
    monkeypatch.setattr("floorplan_env.files.MAX_TEXT_BYTES", 1_000)
    for content, message in [
        (nets.read_bytes()[:-20], "not a whole xz file"),
        (SMALL_SET["nets"].encode(), "take .xz off its name"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (lzma.compress(b" " * 1_001), "the limit"),
    ]:
        nets.write_bytes(content)
        with pytest.raises(InputError, match=message):
            fe.load_design("small.nodes.xz")
