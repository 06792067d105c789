"""`--cells`, patterns of macros, and keeping an edit by hand."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import floorplan_env as fe
from floorplan_bench import cells as benchmark
from floorplan_env.cells import standard
from floorplan_env.drawing import palette
from floorplan_env.errors import InputError
from support.cell_chip import RAMS, WORDS, on_a_grid, write_chip


@pytest.fixture
def before(folder):
    """The SRAMs in an array with narrow channels, as `before.json`."""
    placement = on_a_grid(fe.load_design(write_chip(folder)), spacing=(11.0, 15.0))
    fe.save_placement(placement, "before.json")
    return placement


def pixels_of(path, colour):
    return (np.array(Image.open(path).convert("RGB")) == colour[:3]).all(axis=2).sum()


def test_place_writes_the_cells_and_reports_that_def(before, printed):
    said = printed("place chip.def --moves 1000000 --cells --out a.def --out a.png --json")
    assert (said["legal"], said["cells"]["legalised"], said["cells"]["count"]) == (True, True, 596)
    assert said["cells_estimate"] == pytest.approx(said["cells"]["hpwl"], rel=0.5)
    assert Path("a.def").read_text().count("PLACED") == 596 + len(RAMS) + 1
    assert pixels_of("a.png", palette.CELL.fill) > 10_000
    assert printed("score chip.def a.def --json")["hpwl"] == said["hpwl"]


def test_score_and_show_use_the_cells_only_if_asked(before, printed):
    cells = fe.place_cells(before).cells
    assert printed("score chip.def before.json --cells --json")["cells"] == cells.summary()
    assert "596, after global placement" in printed("score chip.def before.json --cells")
    assert "cells" not in printed("score chip.def before.json --json")
    printed("show chip.def before.json --heat density --out clusters.svg")
    printed("show chip.def before.json --heat density --cells --out cells.svg")
    assert "with 596 cells" in Path("cells.svg").read_text()
    assert "596" not in Path("clusters.svg").read_text().partition("<rect")[0]


@pytest.mark.parametrize("command", ["place easy --seconds 900", "place chip.json --seconds 900"])
def test_a_design_with_no_cells_says_so_before_the_work(before, call, command):
    fe.save_design(before.design, "chip.json")
    status, _, err = call(f"{command} --cells")
    assert (status, "has no standard cells to place" in err) == (2, True)


def test_the_macros_are_written_even_if_the_cells_fail(before, call, monkeypatch):
    def fail(circuit):
        raise InputError("no room")

    monkeypatch.setattr(standard, "cached", lambda *arguments: fail(None))
    status, _, err = call("score chip.def before.json --cells --out kept.json")
    assert (status, "no room" in err) == (2, True)
    assert fe.load_placement("kept.json", before.design).macros == before.macros


@pytest.mark.parametrize("pattern", ["mem/bank[1]", "*bank[1]/word[?].ram"])
def test_only_takes_modules_and_patterns(before, printed, pattern):
    command = "place chip.def --objective hpwl --moves 20000 --start before.json --out after.json"
    printed(f"{command} --only '{pattern}'")
    after = fe.load_placement("after.json", before.design)
    moved = {name for name in RAMS if after.macros[name] != before.macros[name]}
    assert moved
    assert moved <= set(RAMS[WORDS : 2 * WORDS])


def test_a_pattern_that_matches_nothing_is_refused(before, call):
    status, _, err = call("legalise chip.def before.json --only 'mem/bank[7]*'")
    assert (status, "no macro is named 'mem/bank[7]*'" in err) == (2, True)


@pytest.mark.parametrize("option", [f"--keep '{RAMS[0]}'", "--keep-moved before.json"])
def test_legalise_keeps_a_move_by_hand_and_shifts_only_what_is_in_its_way(before, printed, option):
    edited = replace(before, macros={**before.macros, RAMS[0]: before.macros[RAMS[5]]})
    fe.save_placement(edited, "edited.json")
    said = printed(f"legalise chip.def edited.json {option} --out after.json --json")
    after = fe.load_placement("after.json", before.design)
    assert (said["legal"], said["moved"]) == (True, 1)
    assert after.macros[RAMS[0]] == edited.macros[RAMS[0]]


def test_macros_that_are_at_fault_themselves_cannot_be_kept(before, call):
    fe.save_placement(
        replace(before, macros={**before.macros, RAMS[0]: fe.Position(95, 0)}), "edited.json"
    )
    status, _, err = call("legalise chip.def edited.json --keep-moved before.json")
    assert (status, f"as {RAMS[0]} is off the die" in err) == (2, True)


def test_two_kept_macros_that_overlap_are_named(before, call):
    edited = replace(before, macros={**before.macros, RAMS[1]: before.macros[RAMS[2]]})
    fe.save_placement(edited, "edited.json")
    status, _, err = call("legalise chip.def edited.json --keep 'mem/bank[0]'")
    assert (status, f"as {RAMS[1]} overlaps {RAMS[2]}" in err) == (2, True)


def test_the_benchmark_correlates_each_figure_with_coloquintes(before, printed, monkeypatch):
    fe.save_placement(before, "placed.def")
    monkeypatch.setattr(benchmark, "ANNEALED", {"hpwl": (1, 1_000)})
    monkeypatch.setattr(benchmark, "SWAPPED_SHARES", (0.7,))
    monkeypatch.setattr(benchmark, "REPEATED", (0, 3))
    (row,) = printed("bench cells placed.def --halo 0.5 --workers 2 --json")["results"]
    real, estimates = ([trial[key] for trial in row["trials"]] for key in ("hpwl", "estimate"))
    ranks = np.argsort(np.argsort([real, estimates]))
    assert (len(real), row["model"]) == (6, pytest.approx(np.corrcoef(ranks)[0, 1]))


def test_eval_reports_the_estimate_that_it_optimised(before, printed):
    fe.save_design(before.design, "chip.json")  # which gets no margins for routing
    placed = printed("place chip.json --moves 500000 --json")
    said = printed("eval chip.json --agent anneal --moves 500000 --json")
    assert (said["objective"], said["mean_cells"]) == ("cells", placed["cells_estimate"])
