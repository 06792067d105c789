"""No command's output replaces an input, a workspace's own file or a file of another kind."""

import io
import os
import shutil
import sys
from pathlib import Path

import pytest

import floorplan_env as fe
from floorplan_env.outputs import WORKSPACE_ENTRIES
from planner_wrapper import IntentStore, manifest
from planner_wrapper.execution.starts import greedy_start
from planner_wrapper.workspace import Workspace
from support.intents import CLOCK

pytestmark = [
    pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning"),
    pytest.mark.usefixtures("hasty_greedy"),
]

CHIP = "soc.def --lef tech.lef --lef parts.lef"
PLACE = "place easy --agent greedy"
PLAN = "plan 'Minimize wirelength' --hard 'work <= 20000'"
SHOW_SDC = "intent show --name sdc --store s.db"
READ, OWN, OTHER = "is also read by this command", "keeps its own", "holds something other than"


@pytest.fixture
def files(folder, samples):
    for part in ("lefdef", "bookshelf"):
        shutil.copytree(samples / part, folder, dirs_exist_ok=True)
    for name in ("result", "game", "plan"):
        shutil.copy(samples / f"{name}-v1.json", f"{name}.json")
    shutil.copy(samples / "checkpoint-v1.safetensors", "agent.safetensors")
    for name in ("flow.tcl", "README.md", "index.html", "sales.csv", "run.pl", "notes.json"):
        Path(name).write_text("mine\n")
    design = fe.load_design("easy")
    fe.save_placement(greedy_start(design, None), "p.json")
    for name in ("d.json", "d.json.gz", "d.json.xz", "ct/netlist.pb.txt"):
        fe.save_design(design, name)
    Workspace(design, "p.json", path="ws")
    Path("link.json").symlink_to("ws/placement.json")
    IntentStore("s.db").store("sdc", CLOCK)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_a_refused_command_changes_nothing(files, call):
    before = contents()
    others = ("d.json", "d.json.gz", "result.json", "game.json", "plan.json", "notes.json")
    for command, reason in {
        **{f"{PLACE} --out new/a.json --out {name}": OTHER for name in others},
        f"{PLACE} --out d.json.xz": OTHER,
        f"{PLACE} --out flow.tcl": OTHER,
        f"{PLACE} --out run.pl": OTHER,
        f"{PLACE} --out tiny.pl": "belongs to the design of tiny.blocks",
        "convert easy p.json": OTHER,
        f"{PLAN} --out p.json": OTHER,
        f"{PLAN} easy --execute --report index.html": OTHER,
        "plan plan.json easy --execute --out plan.json": OTHER,
        "bench run reference --agent greedy --out p.json": OTHER,
        "bench report --baselines --out README.md": OTHER,
        "bench report --baselines --out index.html": OTHER,
        "bench report --baselines --out sales.csv": OTHER,
        "train-options --out agent.safetensors": OTHER,
        f"{SHOW_SDC} --out d.json": OTHER,
        f"{SHOW_SDC} --out s.db": READ,
        "place easy --start p.json --out p.json": READ,
        "legalise easy p.json --out p.json": READ,
        "compact easy p.json --out ./p.json": READ,
        "plan plan.json --out plan.json": READ,
        f"{PLAN} easy --placement p.json --execute --out p.json": READ,
        f"{PLAN} ws --out ws/design.json": OWN,
        f"{PLAN} ws --execute --out ws/placement.json": OWN,
        f"{PLAN} ws --execute --trace ws/checkpoints/v1.json": OWN,
        f"{PLACE} --out link.json": OWN,
        f"{SHOW_SDC} --out ws/intent.db": OWN,
        "convert hard ws/design.json": OWN,
        "show easy --out ws/traces/a.png": OWN,
        "workspace show ws --out ws/checkpoints/start.json": OWN,
        "workspace create easy ws/checkpoints": OWN,
        "train easy --steps 1 --out ws": OWN,
    }.items():
        status, _, err = call(command)
        assert (status, reason in err) == (2, True), (command, err)
        assert contents() == before, command


@pytest.mark.parametrize(
    ("command", "names"),
    [
        (PLACE, "a.json a.json.gz a.json.xz a.pl a.tcl a.svg"),
        (f"place {CHIP} --agent greedy", "a.def a.def.gz"),
        ("place ct/netlist.pb.txt --agent greedy", "a.plc"),
        ("convert easy", "a.json netlist.pb.txt b.pbtxt"),
        ("show easy p.json --size 200", "a.png a.gif"),
        (PLAN, "a.json"),
        (f"{PLAN} easy --execute", "a.html"),
        ("workspace show ws", "a.json ../../ws/mine.json"),
        ("bench run reference --agent random --jobs 1", "a.json"),
        ("bench report --baselines result.json", "a.md a.csv a.html"),
        (SHOW_SDC, "a.txt"),
    ],
)
def test_a_command_makes_its_folder_and_can_be_run_again(files, call, command, names):
    for name in names.split():
        path = Path(os.path.normpath(f"new/folder/{name}"))
        for _ in range(2):
            status, _, err = call(f"{command} --out {path}")
            assert status in (0, 1), err
            assert path.stat().st_mtime > 0
            os.utime(path, (0, 0))


def test_a_design_keeps_its_initial_plc(files, call):
    shutil.copy("ct/initial.plc", "other.plc")
    status, _, err = call("place ct/netlist.pb.txt --plc other.plc --out ct/initial.plc")
    assert (status, "belongs to the design of netlist.pb.txt" in err) == (2, True)


def test_a_compressed_netlist_keeps_its_initial_plc(files, call):
    fe.save_design(fe.load_design("easy"), "packed/netlist.pb.txt.xz")
    status, _, err = call("place ct/netlist.pb.txt --agent greedy --out packed/initial.plc")
    assert (status, "belongs to the design of netlist.pb.txt.xz" in err) == (2, True)


def test_a_pl_beside_a_design_that_reads_none_can_be_written_again(folder, samples, printed):
    others = shutil.ignore_patterns("*.pl", "*blocks")
    shutil.copytree(samples / "course", folder, ignore=others, dirs_exist_ok=True)
    design = next(folder.glob("*.block"))
    out = design.with_suffix(".pl")
    printed(f"place {design.name} --agent greedy --out {out.name}")
    os.utime(out, (0, 0))
    printed(f"place {design.name} --agent greedy --out {out.name}")
    assert out.stat().st_mtime > 0


def test_an_empty_file_is_replaced_and_a_pipe_is_not(folder, call, printed):
    Path("empty.json").touch()
    printed("convert easy empty.json")
    assert fe.load_design("empty.json") == fe.load_design("easy")
    os.mkfifo("pipe.json")
    assert call("convert easy pipe.json")[0] == 2
    assert Path("pipe.json").is_fifo()


def test_a_stored_file_replaces_an_older_version_of_itself(files, printed):
    printed(f"{SHOW_SDC} --out a.txt")
    IntentStore("s.db").store("sdc", CLOCK + b"\n# revised\n")
    printed(f"{SHOW_SDC} --out a.txt")
    assert Path("a.txt").read_bytes().endswith(b"# revised\n")


def test_all_that_a_workspace_holds_is_guarded(files, printed):
    printed(f"workspace create {CHIP} chip")
    printed(f"{PLAN} ws --execute")
    assert {path.name for path in Path().glob("[cw][hs]*/*")} <= set(WORKSPACE_ENTRIES)


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("path", ["empty", "empty/new/ws"])
def test_a_workspace_that_fails_leaves_nothing(folder, monkeypatch, error, path):
    def fail(*_):
        raise error

    Path("empty").mkdir()
    design = fe.load_design("easy")
    monkeypatch.setattr(manifest, "write_atomically", fail)
    with pytest.raises((fe.FloorplanError, KeyboardInterrupt)):
        Workspace(design, fe.Placement(design, {}), path=path)
    assert contents() == {Path("empty"): False}


def test_letters_that_standard_output_lacks_are_escaped(folder, call, monkeypatch):
    fe.save_design(fe.Design("芯片", fe.Die(20, 10), [fe.Macro("核心", 8, 6)]), "d.json")
    stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    assert call("info d.json")[0] == 0
    assert rb"\u82af\u7247" in stream.buffer.getvalue()
