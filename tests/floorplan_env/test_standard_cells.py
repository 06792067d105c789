"""Real cell placement: its figures, its rows, and the files that hold it."""

import pickle
import re
import sys
from dataclasses import replace

import klayout.db as kdb
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_env.cells import standard
from floorplan_env.cells.legalising import legalised
from floorplan_env.errors import InputError
from floorplan_env.measures import measure
from floorplan_env.model.design import source_of
from floorplan_env.model.standard_cells import CellRows
from support.cell_chip import CELL_SIZES, CORE, HEIGHT, RAMS, UNITS, WIDTH, on_a_grid, write_chip

BLOCKAGE = "PLACEMENT RECT ( 10000 35000 ) ( 16100 50300 )"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_chip(tmp_path_factory.mktemp("chip"), "+ HALO 600 500 600 500", BLOCKAGE)


@pytest.fixture(scope="module")
def placement(path):
    return on_a_grid(fe.load_design(path), x=20.0)


def test_the_wirelength_is_that_of_every_pin(placement):
    cells = fe.place_cells(placement, legalise=True).cells
    design = placement.design
    wires = source_of(design).netlist.wires
    centres = [(at.x + 5, at.y + 7) for at in map(placement.macros.get, RAMS)]
    centres += [(terminal.x, terminal.y) for terminal in design.terminals]
    signs = np.ones((len(centres) + len(cells.sizes), 2))
    signs[len(centres) :, 1] = np.where(np.rint(cells.corners[:, 1]) % 2, -1, 1)  # FS rows
    centres = np.vstack([centres, cells.corners + cells.sizes / 2])
    points = centres[wires.node] + wires.offset * signs[wires.node]
    nets = np.split(points, np.cumsum(wires.degrees)[:-1])
    assert cells.hpwl == pytest.approx(sum(np.ptp(net, axis=0).sum() for net in nets))
    assert cells.hpwl < 1.3 * fe.place_cells(placement).cells.hpwl
    area = cells.sizes.prod(axis=1).sum() + design.macro_area
    assert cells.density_map.mean() == pytest.approx(area / (WIDTH * HEIGHT))


def test_a_written_def_has_every_cell_in_a_row_and_clear_of_all_else(placement, path, tmp_path):
    placed = fe.place_cells(placement, legalise=True)
    fe.save_placement(placed, tmp_path / "out.def")
    options = kdb.LoadLayoutOptions()
    options.lefdef_config.lef_files = [str(path.with_suffix(".lef"))]
    options.lefdef_config.dbu = 1 / UNITS
    layout = kdb.Layout()
    layout.read(str(tmp_path / "out.def"), options)
    cells, walls = kdb.Region(), kdb.Region(kdb.Box(10_000, 35_000, 16_100, 50_300))
    x, y = (round(at * UNITS) for at in CORE)
    for instance in layout.top_cell().each_inst():
        width, height = CELL_SIZES.get(instance.cell.name, (10, 14))
        box = kdb.Box(0, 0, round(width * UNITS), height * UNITS).transformed(instance.trans)
        if instance.cell.name == "RAM":
            walls.insert(box.enlarged(600, 500))
            continue
        row = (box.bottom - y) / UNITS
        assert ((box.left - x) % 200, row % 1, instance.trans.is_mirror()) == (0, 0, row % 2 == 1)
        assert height != 2 or row % 2 == 0
        cells.insert(box)
    assert cells.count() == len(placed.cells.sizes)
    assert cells.merged().area() == round(placed.cells.sizes.prod(axis=1).sum() * UNITS**2)
    assert (cells & walls).is_empty()
    assert (cells - kdb.Region(kdb.Box(x, y, x + WIDTH * UNITS, y + HEIGHT * UNITS))).is_empty()


def test_a_def_refuses_cells_that_overlap(placement, tmp_path):
    with pytest.raises(InputError, match="legalise=True"):
        fe.save_placement(fe.place_cells(placement), tmp_path / "out.def")
    assert not (tmp_path / "out.def").exists()


@pytest.mark.parametrize(("halo", "taken"), [("SOFT ", 10), ("", 12)])
def test_only_a_hard_halo_keeps_cells_off(tmp_path, halo, taken):
    design = fe.load_design(write_chip(tmp_path, f"+ HALO {halo}1000 0 1000 0"), halo=1)
    rows = standard.free_rows(on_a_grid(design), source_of(design).netlist.cells).boxes
    rows = rows[rows[:, 1] == 10]
    assert (rows[:, 2] - rows[:, 0]).sum() == pytest.approx(WIDTH - 4 * taken)


def test_a_def_that_has_been_through_a_flow_is_measured_as_a_fresh_one(tmp_path):
    """Its rows are cut, and it has fillers, which a written DEF leaves unplaced."""
    path = write_chip(tmp_path)
    fresh = on_a_grid(fe.load_design(path))
    filler = "MACRO FILL\n  CLASS CORE SPACER ;\n  SIZE 50 BY 1 ;\nEND FILL\n"
    path.with_suffix(".lef").write_text(path.with_suffix(".lef").read_text() + filler)
    text = re.sub(r"(ROW r3\d .*) DO 500", r"\1 DO 300", path.read_text())
    fillers = "".join(f"- f{k} FILL + PLACED ( 2000 {k}000 ) N ;\n" for k in range(30, 60))
    path.write_text(re.sub(r"COMPONENTS 608 ;\n", f"COMPONENTS 638 ;\n{fillers}", text))
    with pytest.warns(fe.FloorplanWarning, match="filler cells are left out"):
        used = replace(fresh, design=fe.load_design(path))
    assert measure(used)["cells"] == measure(fresh)["cells"]
    rows = standard.free_rows(used, source_of(used.design).netlist.cells, recuts=True).boxes
    assert (rows[:, 2] - rows[:, 0]).sum() == pytest.approx(WIDTH * HEIGHT - used.design.macro_area)
    with pytest.warns(fe.FloorplanWarning, match="30 filler cells are left UNPLACED"):
        fe.save_placement(fe.place_cells(used, legalise=True), tmp_path / "out.def")
    assert (tmp_path / "out.def").read_text().count("FILL + UNPLACED") == 30


def test_a_result_is_kept_on_disk_and_only_for_its_own_question(placement, monkeypatch):
    first = fe.place_cells(placement).cells
    monkeypatch.setattr(standard, "_run", lambda circuit: 1 / 0)
    assert fe.place_cells(placement).cells.hpwl == first.hpwl
    with pytest.raises(ZeroDivisionError):
        fe.place_cells(placement, seed=77)
    with pytest.raises(ZeroDivisionError):
        fe.place_cells(on_a_grid(placement.design, x=20.4))


def test_cells_do_not_outlive_the_macros_that_they_were_placed_around(placement):
    placed = fe.place_cells(placement)
    assert pickle.loads(pickle.dumps(placed)).cells.hpwl == placed.cells.hpwl
    assert replace(placed, macros={}).cells is None


def test_what_cannot_be_placed_is_refused_by_its_cause(placement, tmp_path, monkeypatch):
    design = placement.design
    fe.save_design(design, tmp_path / "clustered.json")
    with pytest.raises(InputError, match="no standard cells to place, only clusters"):
        fe.place_cells(fe.Placement(fe.load_design(tmp_path / "clustered.json"), {}))
    with pytest.raises(InputError, match="has no standard cells to place; leave out"):
        fe.place_cells(fe.Placement(fe.load_design("easy"), {}))
    with pytest.raises(InputError, match="some macros have no position"):
        fe.place_cells(fe.Placement(design, {}))
    crowded = replace(design, blockages=[fe.Blockage(0, 0, WIDTH, HEIGHT - 2)])
    with pytest.raises(InputError, match="its cells need an area of"):
        fe.place_cells(replace(placement, design=crowded))
    with pytest.raises(InputError, match="effort is 10"):
        fe.place_cells(placement, effort=10)
    monkeypatch.setitem(sys.modules, "coloquinte", None)
    with pytest.raises(fe.FloorplanError, match=r"floorplan-env\[cells\]"):
        fe.place_cells(placement)


def test_the_legaliser_fills_rows_to_the_last_site_and_then_says_so():
    rows = CellRows(np.array([[0.0, 0, 4, 1], [0, 1, 4, 2]]), np.ones(2), np.array([0, 6]))
    sizes = np.array([[1.0, 2], [3, 1], [2, 1], [1, 1]])
    corners, orientations = legalised(np.zeros((4, 2)), sizes, rows)
    assert corners.tolist() == [[0, 0], [1, 0], [1, 1], [3, 1]]
    assert orientations.tolist() == [0, 0, 6, 6]
    with pytest.raises(InputError, match="no room left for a cell of 1 x 1"):
        legalised(np.zeros((5, 2)), np.vstack([sizes, [1, 1]]), rows)


def test_a_netlist_is_its_own_placement_and_a_plc_holds_its_cells(catalogue_data, tmp_path):
    design = fe.load_design("ct:toy_macro_stdcell")
    supplied = fe.load_placement("ct:toy_macro_stdcell", design)
    with pytest.warns(fe.FloorplanWarning, match="positions that came with"):
        assert supplied == fe.load_placement("ct:toy_macro_stdcell/initial.plc", design)
    placed = fe.place_cells(supplied, legalise=True)
    fe.save_placement(placed, tmp_path / "out.plc")
    rows = [line.split() for line in (tmp_path / "out.plc").read_text().splitlines()]
    written = {(float(row[1]), float(row[2])) for row in rows if row and row[0].isdigit()}
    for centre in placed.cells.corners + placed.cells.sizes / 2:
        assert any(np.allclose(centre, other) for other in written)
    with pytest.raises(InputError, match="only of the design that was read from it"):
        fe.load_placement("ct:sample_clustered", design)
