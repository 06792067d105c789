"""Critical paths, combinational macros and power domains in pictures, and timing in `info`."""

from dataclasses import replace

import pytest
from PIL import Image

import floorplan_env as fe
from floorplan_env.drawing import palette, save_picture
from floorplan_env.errors import InputError
from floorplan_env.soc.generator import reference_placement
from support.pictures import LEGAL, SVG, Picture, red, svg, texts, where
from support.pipeline import PIPE, PLACED, SPOTS, changed, under


def tags(placement, folder, **options):
    return [text for text in texts(svg(placement, folder, **options)) if text[1:3] == ": "]


def caption(placement, folder, **options):
    return svg(placement, folder, **options).find(f"{SVG}title").text


def test_paths_follow_their_wires(tmp_path):
    picture = Picture(PLACED, tmp_path)
    assert picture.at(25, 5) == picture.at(65, 15) == palette.WORST_PATH
    assert len(where(picture.pixels, palette.PATH)) > 10
    assert not red(picture.pixels).any()
    assert not len(where(Picture(PLACED, tmp_path, paths=1).pixels, palette.PATH))
    assert Picture(PLACED, tmp_path, paths=0).at(25, 5) != palette.WORST_PATH


def test_when_paths_are_drawn(tmp_path):
    assert tags(PLACED, tmp_path) == ["1: -30 ps", "2: +575 ps", "3: +875 ps"]
    assert tags(PLACED, tmp_path, heat="density") == tags(LEGAL, tmp_path) == []
    assert tags(PLACED, tmp_path, heat="density", paths=1) == ["1: -30 ps"]
    assert len(tags(LEGAL, tmp_path, paths=1)) == 1
    partial = fe.Placement(PIPE, dict(list(SPOTS.items())[:2]))
    assert (tags(partial, tmp_path), tags(partial, tmp_path, paths=1)) == ([], ["1: +220 ps"])
    save_picture(partial, tmp_path / "partial.png", size=200, paths=5)
    assert "nan" not in (tmp_path / "picture.svg").read_text()


def test_captions(tmp_path):
    slacks = "worst slack -30 ps · total negative -30 ps · clock 1 ns"
    assert caption(PLACED, tmp_path, paths=0).endswith(f"timing NOT met · {slacks}")
    assert "slack" not in caption(LEGAL, tmp_path)
    assert "assumed clock 1 ns" in caption(LEGAL, tmp_path, paths=1)
    assert caption(changed(nets=()), tmp_path).endswith("timing UNKNOWN · no path is timed")
    for period, outcome in ((2, "met · worst slack +970 ps"), (1, "NOT met (clock period)")):
        placement = under(fe.Corner("one", fe.Mode.single(period)))
        version = f"intent {placement.design.intent.hash[:12]}"
        assert f"{version} {outcome}" in caption(placement, tmp_path)
        assert caption(replace(placement, macros={}), tmp_path).endswith(version)
    intent = fe.Intent(goals=fe.Goals(area=1), complete=False)
    unclocked = replace(LEGAL, design=fe.load_design(LEGAL.design, intent=intent))
    assert caption(unclocked, tmp_path).endswith("NOT met (area), incomplete")


def test_combinational_macros_and_domains_stand_out(tmp_path):
    picture = Picture(PLACED, tmp_path, paths=0, nets=False)
    assert (picture.at(62, 7.8), picture.at(12, 7.8)) == (palette.PAPER, palette.MACRO.fill)
    said = texts(svg(reference_placement(7), tmp_path))
    assert {"2 power domains", "PD_GPU (power domain)"} <= set(said)
    domain = fe.Domain("always", ["ram"], [(50, 40, 40, 40)])
    design = fe.load_design(PIPE, intent=fe.Intent(fe.Constraints(domains=[domain])))
    assert Picture(replace(PLACED, design=design), tmp_path).at(80, 70) == palette.DOMAIN.fill


def test_a_gif_ends_with_the_paths(tmp_path):
    save_picture(PLACED, tmp_path / "a.gif", size=500, paths=2)
    with Image.open(tmp_path / "a.gif") as film:
        film.seek(2)
        assert not len(where(film.convert("RGB"), palette.WORST_PATH))
        film.seek(3)
        assert len(where(film.convert("RGB"), palette.WORST_PATH)) > 100


@pytest.mark.parametrize("paths", [-1, 101, 1.5, "3"])
def test_a_bad_count(paths, tmp_path):
    with pytest.raises(InputError, match="paths"):
        save_picture(PLACED, tmp_path / "a.png", paths=paths)


def test_show_and_info(call, printed, folder):
    fe.save_design(PIPE, "pipe.json")
    fe.save_placement(PLACED, "placed.json")
    printed("show pipe.json placed.json --paths 1 --out a.svg")
    drawn = (folder / "a.svg").read_text()
    assert ("fetch -&gt; alu -&gt; ram" in drawn, "2: " in drawn) == (True, False)
    status, _, err = call("show pipe.json --paths 1 --out a.svg")
    assert (status, "is of a placement" in err) == (2, True)
    described = printed("info pipe.json --json")
    assert (described["combinational_macros"], described["intent"]) == (1, None)
    assert described["clocks"] == [{"name": "clk", "period_ns": 1}]
    assert "clk 1 ns" in printed("info pipe.json")
    assert printed("info easy --json")["clocks"] == []
