import gc
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import floorplan_env as fe
from floorplan_env.errors import InputError
from floorplan_env.model.design import source_of
from planner_wrapper import IntentStore
from planner_wrapper.workspace import Workspace
from support.paths import SAMPLES

SDC = b"create_clock -name core -period 2 [get_ports clk]\n"


def at(design, x):
    return fe.Placement(design, {design.macros[0].name: fe.Position(x, 0)})


@pytest.fixture
def workspace(tmp_path):
    design = fe.load_design("easy")
    return Workspace(design, at(design, 1), path=tmp_path / "deep" / "work")


def test_others_see_what_is_saved(workspace):
    design, other = workspace.design, Workspace.open(workspace.path)
    assert other.design == design
    assert workspace.save_checkpoint(at(design, 2)) == "v1"
    assert other.placement == other.snapshot("current") == at(design, 1)
    assert workspace.save_checkpoint(at(design, 3), "v9", current=True) == "v9"
    assert other.save_checkpoint(at(design, 4)) == "v10"
    assert workspace.checkpoints() == ["start", "v1", "v9", "v10"]
    assert other.snapshot("checkpoint:start") == at(design, 1)
    assert (other.snapshot(None), other.snapshot("checkpoint:v1")) == (at(design, 3), at(design, 2))


def test_nothing_is_overwritten(workspace):
    workspace.save_checkpoint(at(workspace.design, 2), "best")
    with pytest.raises(InputError, match="already has a checkpoint 'best'"):
        workspace.save_checkpoint(at(workspace.design, 3), "best", current=True)
    with pytest.raises(InputError, match="a workspace already"):
        Workspace("hard", path=workspace.path)
    with pytest.raises(InputError, match="not an empty folder"):
        Workspace("hard", path=workspace.path.parent)
    assert workspace.snapshot("checkpoint:best") == at(workspace.design, 2)
    assert Workspace.open(workspace.path).placement == at(workspace.design, 1)
    assert [path.name for path in (workspace.path / "checkpoints").iterdir()] == ["best.json"]


@pytest.mark.parametrize("name", ["../placement", "a/b", "a\\b", "..", "", "a\n", "x" * 300])
def test_names_stay_in_the_folder(workspace, name):
    with pytest.raises(InputError, match="cannot name a checkpoint"):
        workspace.save_checkpoint(workspace.placement, name)
    with pytest.raises(InputError, match="cannot name a checkpoint"):
        workspace.snapshot(f"checkpoint:{name}")


def test_a_link_out_of_the_folder_is_not_followed(workspace, tmp_path):
    fe.save_placement(workspace.placement, tmp_path / "outside.json")
    (workspace.path / "checkpoints" / "v1.json").symlink_to(tmp_path / "outside.json")
    with pytest.raises(InputError, match="out of the workspace"):
        workspace.snapshot("checkpoint:v1")


def test_callers_at_once_get_names_of_their_own(workspace):
    def work(x):
        mine = Workspace.open(workspace.path)
        return mine.save_checkpoint(at(mine.design, x)), mine.new_trace()

    with ThreadPoolExecutor(4) as pool:
        names, traces = zip(*pool.map(work, range(12)), strict=True)
    saved = [workspace.snapshot(f"checkpoint:{name}") for name in names]
    assert saved == [at(workspace.design, x) for x in range(12)]
    assert workspace.traces() == []
    for trace in traces:
        trace.touch(exist_ok=False)
    assert workspace.traces() == sorted(traces)


def test_a_temporary_workspace_lives_while_it_or_its_store_is_held():
    workspace = Workspace("easy")
    path, store = workspace.path, IntentStore(db=workspace)
    assert workspace.placement is None
    store.store("sdc", SDC)
    assert workspace.store.content("sdc") == SDC
    del workspace
    gc.collect()
    assert store.content("sdc") == SDC
    del store
    gc.collect()
    assert not path.exists()


def test_bad_input(workspace, tmp_path):
    with pytest.raises(InputError, match="not a workspace"):
        Workspace.open(tmp_path)
    with pytest.raises(InputError, match="no checkpoint 'v7'"):
        workspace.snapshot("checkpoint:v7")
    with pytest.raises(InputError, match="another design"):
        Workspace("easy", at(fe.load_design("soc:1"), 0), path=tmp_path / "new")
    with pytest.raises(InputError, match="no option 'hallo'"):
        Workspace("easy", hallo=1, path=tmp_path / "new")
    assert not (tmp_path / "new").exists()
    fe.save_design(fe.load_design("hard"), workspace.path / "design.json")
    with pytest.raises(InputError, match="not the design"):
        Workspace.open(workspace.path)


@pytest.mark.filterwarnings("ignore::floorplan_env.FloorplanWarning")
@pytest.mark.parametrize("shaping", [{}, {"view": "macros", "halo": 0.5}, {"clusters": 1}])
def test_a_def_is_written_after_reopening_elsewhere(tmp_path, shaping):
    files = Path(shutil.copytree(SAMPLES / "lefdef", tmp_path / "files"))
    chip, lef = min(files.glob("*.def")), sorted(files.glob("*.lef"))
    made = Workspace(chip, path=tmp_path / "work", lef=lef, **shaping)
    fe.save_placement(at(made.design, 3), tmp_path / "before.def")
    shutil.rmtree(files)
    opened = Workspace.open(made.path.rename(tmp_path / "moved"))
    fe.save_placement(at(opened.design, 3), tmp_path / "after.def")
    assert (tmp_path / "after.def").read_text() == (tmp_path / "before.def").read_text()

    shutil.rmtree(opened.path / "sources")
    with pytest.warns(fe.FloorplanWarning, match="own format"):
        assert Workspace.open(opened.path).design == made.design


def test_the_sample_of_a_def_still_opens_with_its_choices(tmp_path):
    workspace = Workspace.open(shutil.copytree(SAMPLES / "workspace-v2", tmp_path / "work"))
    source = source_of(workspace.design)
    assert [path.name for path in source.files] == ["0-top.def", "1-lib.lef"]
    assert source.halo_given
    assert source.move_fixed


def test_the_sample_still_opens(tmp_path):
    workspace = Workspace.open(shutil.copytree(SAMPLES / "workspace-v1", tmp_path / "work"))
    assert workspace.placement == at(workspace.design, 1)
    assert workspace.snapshot("checkpoint:v1") == at(workspace.design, 2)
    assert workspace.store.content("sdc") == SDC
    assert workspace.new_trace().parent.is_dir()
