"""The command line on a small chip in LEF and DEF."""

import gzip
import json
import os
import tomllib
from pathlib import Path

import pytest
import typer
from PIL import Image

import floorplan_env as fe
from floorplan_agents import evaluate, load_agent
from floorplan_agents.objectives import objective_for
from floorplan_agents.training import train
from floorplan_cli import app
from floorplan_env.errors import InputError
from floorplan_env.loading import Shaping

pytestmark = pytest.mark.usefixtures("hasty_greedy")

CHIP = "chip.def --lef tech.lef --lef ram.lef"
LEFS = ["tech.lef", "ram.lef"]
CELLS = 48


def master(name, kind, width, height):
    pins = "".join(
        f"  PIN {pin} DIRECTION {way} ; PORT LAYER m1 ; RECT {x} 0 {x + 0.2} 0.2 ; END END {pin}\n"
        for pin, way, x in (("A", "INPUT", 0), ("Z", "OUTPUT", width - 0.2))
    )
    head = f"MACRO {name}\n  CLASS {kind} ;\n  SIZE {width} BY {height} ;\n  SYMMETRY X Y ;\n"
    return f"{head}{pins}END {name}\n"


@pytest.fixture
def chip(folder):
    """Four SRAMs, on a ring of cells."""
    parts = [(f"u{i}", "BUF") if i % 13 else (f"ram{i // 13}", "RAM") for i in range(CELLS + 4)]
    rows = "".join(f"- {name} {kind} ;\n" for name, kind in parts)
    nets = "".join(
        f"- n{i} ( {parts[i - 1][0]} Z ) ( {name} A ) ;\n" for i, (name, _) in enumerate(parts)
    )
    Path("tech.lef").write_text(
        "UNITS DATABASE MICRONS 1000 ; END UNITS\nMANUFACTURINGGRID 0.005 ;\n"
        + master("BUF", "CORE", 2, 2)
    )
    Path("ram.lef").write_text(master("RAM", "BLOCK", 12, 9))
    Path("chip.def").write_text(
        "VERSION 5.8 ;\nDESIGN chip ;\nUNITS DISTANCE MICRONS 1000 ;\n"
        "DIEAREA ( 0 0 ) ( 50000 40000 ) ;\n"
        f"COMPONENTS {len(parts)} ;\n{rows}END COMPONENTS\n"
        f"NETS {len(parts)} ;\n{nets}END NETS\nEND DESIGN\n"
    )
    return fe.load_design("chip.def", lef=LEFS)


@pytest.fixture
def mine(folder, monkeypatch, request):
    """Write a module of the user's, and give its name."""

    def mine(code):
        name = "".join(filter(str.isidentifier, request.node.name))
        Path(f"{name}.py").write_text(code)
        monkeypatch.syspath_prepend(folder)
        return name

    return mine


def test_every_command_on_a_design_has_every_design_option():
    root = typer.main.get_command(app)
    commands = {**root.commands, **root.commands["bench"].commands}
    taken = {name: {p.name for p in command.params} for name, command in commands.items()}
    on_designs = {name for name in taken if taken[name] & {"source", "task", "tasks", "design"}}
    assert on_designs >= {"info", "place", "score", "show", "convert", "eval", "train", "speed"}
    assert all(taken[name] >= set(Shaping.__annotations__) for name in on_designs)


def test_info_follows_the_options(chip, printed):
    said = printed(f"info {CHIP} --clusters 5 --halo 1 --json")
    expected = {"macros": 4, "cells": CELLS, "clusters": 5, "halos": 4, "view": "clustered"}
    assert said.items() >= expected.items()
    alone = printed(f"info {CHIP} --view macros --json")
    assert (alone["view"], alone["clusters"], alone["nets"]) == ("macros", 0, 0)
    assert ["view", "clustered"] in map(str.split, printed(f"info {CHIP}").splitlines())


def test_place_writes_each_output_and_grades_what_is_read_back(chip, printed):
    outs = "--out a.def.gz --out a.def --out a.tcl --out a.json --out a.png --out ./a.png"
    placed = printed(f"place {CHIP} --agent greedy {outs} --json")
    assert (placed["legal"], placed["view"]) == (True, "clustered")
    assert printed(f"score {CHIP} a.def.gz --json") == placed
    assert gzip.decompress(Path("a.def.gz").read_bytes()) == Path("a.def").read_bytes()
    assert Path("a.tcl").read_text().count("\nplace_macro ") == 4
    with Image.open("a.png") as picture:
        assert max(picture.size) == 1000
    cost = fe.proxy_cost(fe.load_placement("a.def", chip))
    assert placed["proxy"] == cost.summary()
    assert fe.Routing(**placed["routing"]) == cost.routing
    assert f"{cost.total:.4f} (wirelength {cost.wirelength:.4f}," in printed(f"score {CHIP} a.def")


@pytest.mark.filterwarnings("ignore:.*lacks room for routing")
def test_the_first_file_is_graded_and_another_that_differs_is_named(chip, call, mine):
    module = mine(
        "import floorplan_env as fe\n"
        "class Heap:\n"
        "    def place(self, design, **_):\n"
        "        macros = {f'ram{i}': fe.Position(0, 10 * i) for i in range(4)}\n"
        "        heap = {c.name: fe.Position(45, 35) for c in design.clusters}\n"
        "        return fe.Placement(design, macros, heap)\n"
    )
    results = {}
    for first, second in (("a.def", "a.json"), ("a.json", "a.def")):
        _, out, err = call(
            f"place {CHIP} --agent {module}:Heap --out {first} --out {second} --json"
        )
        assert out == call(f"score {CHIP} {first} --json")[1]
        assert f"those of {first}. Read back, {second} is legal" in err
        results[first] = json.loads(out)["proxy"]["density"]
    assert results["a.def"] < results["a.json"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out chip.def", "a file of the design itself"),
        ("--out a.json --out linked.def", "a file of the design itself"),
        ("--out twin.def", "a file of the design itself"),
        ("--out a.def --out a.jpg", ".tcl, .png, .svg or .gif"),
        ("--out a.def --out chip.def/a.png", "is not a folder"),
        ("--view cells", "choose from clustered, macros"),
        ("--halo -1", "halo is -1"),
        ("--clusters 0", "clusters is 0"),
        ("--plc a.plc", "leave out --plc"),
        ("--term spacing", "is not module:callable"),
        ("--term math:pi", "is not callable"),
        ("--term absent_module:f", "name an importable module"),
        ("--term math:exp", "takes no terms"),
    ],
)
def test_place_refuses_before_it_starts(chip, call, mine, arguments, message):
    module = mine("def agent():\n    raise SystemExit('the run began')\n")
    Path("linked.def").symlink_to("chip.def")
    os.link("chip.def", "twin.def")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    status, out, err = call(f"place {CHIP} --agent {module}:agent {arguments}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_a_def_of_a_design_that_came_from_none_is_refused_early(call):
    status, _, err = call("place easy --out a.json --out a.def")
    assert (status, err.startswith("error: a.def: "), list(Path().iterdir())) == (2, True, [])


def test_an_output_that_fails_late_costs_no_other(call, mine):
    module = mine(
        "import os, floorplan_agents\n"
        "def agent():\n"
        "    os.rmdir('gone')\n"
        "    open('gone', 'w').close()\n"
        "    return floorplan_agents.load_agent('greedy')\n"
    )
    Path("gone").mkdir()
    status, _, err = call(f"place easy --agent {module}:agent --out gone/a.json --out b.json")
    assert (status, "gone is not a folder" in err) == (2, True)
    assert call("score easy b.json")[0] == 0


def test_a_file_of_macros_alone_gets_its_clusters(chip):
    macros = {f"ram{i}": fe.Position(0, 10 * i) for i in range(4)}
    whole = fe.place_clusters(fe.Placement(chip, macros))
    one = dict([next(iter(whole.clusters.items()))])

    def read_back(name, *parts):
        fe.save_placement(fe.Placement(chip, *parts), name)
        return fe.load_placement(name, chip)

    assert read_back("a.def", macros) == read_back("a.json", macros) == whole
    assert read_back("a.json", macros, one).clusters == one
    assert read_back("a.json", {"ram0": macros["ram0"]}).clusters == {}


def test_convert_keeps_the_shaped_design(chip, call, printed):
    assert (
        call(f"convert {CHIP} --halo 1 --out a.json")[2] == "Wrote a.json, in the clustered view\n"
    )
    assert fe.load_design("a.json") == fe.load_design("chip.def", lef=LEFS, halo=1)
    assert call("convert hard:7 b.json.gz")[0] == 0
    assert fe.load_design("b.json.gz") == fe.load_design("hard:7")
    for arguments, message in {
        "a.json --view macros --out a.json": "a file of the design itself",
        "absent.def --out a.def": "end the name in .json or .pb.txt",
        "a.json": "name one file",
    }.items():
        status, _, err = call(f"convert {arguments}")
        assert (status, message in err) == (2, True)


def test_a_converted_netlist_takes_a_plc(chip, call, printed):
    with pytest.warns(fe.FloorplanWarning, match="no place for the pitch"):
        fe.save_design(chip, "netlist.pb.txt")
    assert "b.pb.txt and a .plc beside it" in call("convert netlist.pb.txt b.pb.txt")[2]
    assert "b.initial.plc: is a file of the design" in call("convert b.pb.txt b.pb.txt.gz")[2]
    placed = printed("place netlist.pb.txt --agent greedy --out a.plc --json")
    assert printed("score netlist.pb.txt a.plc --plc a.plc --json") == placed
    status, _, err = call("place netlist.pb.txt --agent greedy --plc a.plc --out a.plc")
    assert (status, "a file of the design itself" in err) == (2, True)


def test_any_design_has_a_proxy_cost_when_asked(printed):
    placed = printed("place hard --agent greedy --objective proxy --out a.json --json")
    assert printed("score hard a.json --proxy --json") == placed
    assert placed.keys() - printed("score hard a.json --json").keys() == {"proxy", "routing"}


def test_show_draws_heat_only_of_a_placement(chip, call):
    call(f"place {CHIP} --agent greedy --out a.def")
    assert call(f"show {CHIP} a.def --heat congestion --out a.svg")[0] == 0
    assert "demand / capacity" in Path("a.svg").read_text()
    assert "name one after the design" in call(f"show {CHIP} --heat density --out b.svg")[2]
    assert "choose from density, congestion" in call("show absent.def --heat wires --out b.svg")[2]


def test_eval_agrees_with_place(chip, printed):
    printed(f"convert {CHIP} --clusters 6 --out chip.json")  # which gets no margins for routing
    placed = printed("place chip.json --agent greedy --json")
    said = printed(f"eval {CHIP} --clusters 6 --agent greedy --json")
    assert (said["view"], said["routing"]) == ("clustered", placed["routing"])
    assert said["mean_proxy"] == placed["proxy"]
    table = printed(f"eval {CHIP} --clusters 6 --agent greedy")
    assert table.startswith("chip.def, clustered view, objective proxy, seed 0\n")
    assert f"{placed['proxy']['total']:.4f}" in table


def test_a_placer_is_asked_for_what_suits_the_view_and_may_leave_the_clusters(chip):
    class Stack:
        def place(self, design, *, objective, **_):
            asked.append(objective)
            return fe.Placement(design, {f"ram{i}": fe.Position(0, 10 * i) for i in range(4)})

    asked = []
    for view in ("clustered", "macros"):
        assert evaluate(Stack(), "chip.def", lef=LEFS, view=view).legal_rate == 1
    assert asked == ["tidy", "hpwl"]


def test_the_exact_solver_gets_an_objective_that_it_can_bound(chip):
    assert objective_for(load_agent("exact"), chip) == "hpwl"


def test_a_term_moves_the_annealers_result(chip, call, printed, mine):
    module = mine(
        "def left(placement):\n"
        "    print('measuring')\n"
        "    return placement.macros['ram0'].x\n"
        "def right(placement):\n"
        "    return -2 * placement.macros['ram0'].x\n"
        "def broken(placement):\n"
        "    return placement.macros['rom'].x\n"
    )
    command = f"place {CHIP} --moves 20000 --out a.def --json --term {module}:left"
    for more, sign, (low, high) in (("", 1, (0, 5)), (f"--term {module}:right", -1, (33, 38))):
        said = printed(f"{command} {more}")
        x = fe.load_placement("a.def", chip).macros["ram0"].x
        assert (said["legal"], said["terms"], low <= x <= high) == (True, sign * x, True)
    status, _, err = call(f"eval {CHIP} --agent anneal --moves 100 --term {module}:broken")
    assert (status, f"{module}.py, line 7: KeyError" in err) == (2, True)


def test_training_learns_the_proxy_cost_and_resumes_from_another_folder(chip, printed, monkeypatch):
    said = printed(f"train {CHIP} --clusters 6 --steps 64 --envs 8 --out run --json")
    settings = tomllib.loads(Path("run/settings.toml").read_text())
    assert (settings["objective"], settings["clusters"], said["view"]) == ("proxy", 6, "clustered")
    printed(f"convert {CHIP} --clusters 6 --out chip.json")  # which gets no margins for routing
    placed = printed("place chip.json --agent run --json")
    assert placed["proxy"] == said["mean_proxy"]
    best = printed(f"score {CHIP} --clusters 6 run/placement.json --json")
    assert best["proxy"]["total"] <= placed["proxy"]["total"]

    monkeypatch.chdir("run")
    updates = []
    train("../chip.def", ".", resume=True, steps=96, progress=updates.append)
    assert updates[-1].steps == 96
    with pytest.raises(InputError, match="give the same design and design options"):
        train("../chip.def", ".", resume=True, clusters=7)


def test_ariane_has_its_published_proxy_cost(data, printed, monkeypatch):
    monkeypatch.setenv("FLOORPLAN_DATA", str(data))
    said = printed("score ct:ariane133 ct:ariane133/legalized.plc --json")
    expected = {"wirelength": 0.0736, "density": 0.4988, "congestion": 0.7259, "total": 0.6859}
    assert said["proxy"] == pytest.approx(expected, abs=5e-5)
    assert (said["legal"], said["routing"]["columns"], said["routing"]["rows"]) == (True, 24, 21)
