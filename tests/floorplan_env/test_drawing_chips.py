"""Pictures of what chips add: halos, fences, many clusters and heat maps."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import floorplan_env as fe
from floorplan_env import Position
from floorplan_env.drawing import palette, save_picture
from floorplan_env.drawing.heat import LEVELS, SHADES
from floorplan_env.errors import InputError
from support.pictures import Picture, demo, red, svg, texts, where

CHIP = fe.Design(
    "chip",
    fe.Die(40, 20),
    (fe.Macro("a", 10, 10), fe.Macro("b", 5, 10)),
    (fe.Net((fe.Pin("a"), fe.Pin("b")), weight=3),),
    routing=fe.Routing(4, 2, 1, 1, 0, 0, smoothing=0),
    view="clustered",
)
PLACED = demo(CHIP, a=(0, 0), b=(30, 10))


def shade(share):
    return SHADES[min(int(share * LEVELS), LEVELS - 1)]


def test_density_colours_each_bin_by_its_fill(tmp_path):
    picture = Picture(PLACED, tmp_path, heat="density")
    assert [picture.at(*at) for at in ((5, 5), (37, 15), (5, 15))] == list(map(shade, (1, 0.5, 0)))
    assert not red(picture.pixels).any()


def test_congestion_follows_the_route(tmp_path):
    picture = Picture(PLACED, tmp_path, heat="congestion")
    assert {picture.at(x, 5) for x in (5, 15, 25, 35)} == {shade(0.3)}
    assert picture.at(15, 15) == shade(0)


def test_the_colour_bar_reaches_past_the_fullest_bin(tmp_path):
    heaped = demo(CHIP, a=(0, 0), b=(0, 0))
    for placement, top in ((PLACED, "1"), (heaped, "1.6")):
        said = texts(svg(placement, tmp_path, heat="density"))
        assert (said[-5], said[-1], "4 x 2 bins" in "".join(said)) == ("0", top, True)
    pixels = Picture(PLACED, tmp_path, heat="density").pixels[-30:]
    columns = [np.median(where(pixels, shade(share))[:, 1]) for share in (0.1, 0.5, 0.9)]
    assert columns == sorted(columns)


def test_a_gif_keeps_the_heats_shades(tmp_path):
    save_picture(PLACED, tmp_path / "a.gif", size=300, heat="density")
    with Image.open(tmp_path / "a.gif") as film:
        before = len(where(film.convert("RGB"), shade(1)))
        film.seek(2)
        assert len(where(film.convert("RGB"), shade(1))) > before + 1_000


def test_nets_are_left_off_a_heat_map_unless_asked_for(tmp_path):
    usual, without, wired = (
        Picture(PLACED, tmp_path, heat="density", nets=nets).pixels for nets in (None, False, True)
    )
    assert ((usual == without).all(), (usual == wired).all()) == (True, False)
    with pytest.raises(InputError, match="choose from density, congestion"):
        save_picture(PLACED, tmp_path / "a.png", heat="wires")


def test_the_caption_has_the_view_and_the_proxy_cost(tmp_path):
    said = texts(svg(PLACED, tmp_path))
    assert "clustered view" in said
    assert any(f"proxy {fe.proxy_cost(PLACED).total:.4f}" in text for text in said)


def test_a_halo_turns_with_its_macro_and_is_red_where_it_is_crossed(tmp_path):
    design = replace(CHIP, macros=(fe.Macro("a", 10, 10, halo=(0, 0, 4, 0)), CHIP.macros[1]))
    picture = Picture(demo(design, a=(10, 0, "FN"), b=(22, 0)), tmp_path, nets=False)
    assert (picture.at(8, 5), picture.at(21, 5)) == (palette.HALO.fill, palette.DIE)
    picture = Picture(demo(design, a=(10, 0), b=(22, 0)), tmp_path, nets=False)
    seen = [picture.at(x, 8) for x in (21, 23, 26)]
    assert seen == [palette.HALO.fill, palette.RED, palette.OFFENDER.fill]


def test_a_fence_is_tinted_outlined_and_named(tmp_path):
    fence = fe.Fence("<cache>", ((12, 0, 16, 8), (12, 8, 6, 12)), exclusive=True)
    placement = replace(PLACED, design=replace(CHIP, fences=(fence,)))
    picture = Picture(placement, tmp_path, nets=False)
    assert picture.at(25, 2) == picture.at(15, 15) == palette.FENCE.fill
    assert picture.at(25, 15) == palette.DIE
    assert {"<cache> (exclusive)", "1 fence"} <= set(texts(svg(placement, tmp_path)))


def test_labels_that_would_only_confuse_are_left_out(tmp_path):
    names = [f"core/{'bank' * 9}{i}/{'inst' * 9}{end}" for i, end in enumerate((7, 7, 8))]
    clusters = tuple(fe.Cluster(f"c{i}", 4, 4) for i in range(30))
    design = fe.Design("d", CHIP.die, tuple(fe.Macro(n, 4, 4) for n in names), clusters=clusters)
    placement = fe.Placement(
        design,
        {name: Position(5 * i, 0) for i, name in enumerate(names)},
        {cluster.name: Position(i, 10) for i, cluster in enumerate(clusters)},
    )
    assert {"…7", "…8", "c0"} & set(texts(svg(placement, tmp_path))) == {"…8"}
