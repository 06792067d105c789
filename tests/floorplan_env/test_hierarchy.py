"""The hierarchy in macros' names, and how pictures show it."""

from colorsys import rgb_to_hls

import numpy as np

import floorplan_env as fe
from floorplan_env.drawing import marks, palette
from floorplan_env.drawing.hues import hierarchy_styles
from floorplan_env.drawing.layout import lay_out
from floorplan_env.drawing.scene import compose
from floorplan_env.drawing.shapes import Box, Region
from floorplan_env.model.geometry import geometry
from floorplan_env.model.hierarchy import hierarchy_of

CACHES = [
    f"top/{cache}/way[{way}].{kind}/ram{word}"
    for cache in ("dcache", "icache")
    for way in (10, 2)
    for kind in ("data", "tag")
    for word in (0, 1)
]


def in_a_row(names):
    nets = [fe.Net([fe.Pin(names[0], -2, -1), fe.Pin(names[0], -2, 1), fe.Pin(names[1])])]
    design = fe.Design("row", fe.Die(5 * len(names), 40), [fe.Macro(n, 4, 8) for n in names], nets)
    return fe.Placement(design, {name: fe.Position(5 * i, 0) for i, name in enumerate(names)})


def test_modules_follow_the_names_and_their_numbers():
    top = hierarchy_of(in_a_row(CACHES).design)
    assert [module.name for module in top.children] == ["dcache", "icache"]
    assert [module.name for module in top.children[0].children] == ["way[#].data", "way[#].tag"]
    leaves = list(top.leaves())
    assert [leaf.name for leaf in leaves[:2]] == ["way[2].data", "way[10].data"]
    assert sorted(leaf.macros for leaf in leaves) == [(i, i + 1) for i in range(0, 16, 2)]


def test_related_modules_have_near_hues_that_are_neither_red_nor_yellow():
    styles = hierarchy_styles(in_a_row(CACHES).design)
    hues = [360 * rgb_to_hls(*np.divide(styles[i].fill[:3], 255))[0] for i in range(len(CACHES))]
    assert len(set(styles.values())) == 8
    assert hues[0] == hues[1]
    assert abs(hues[0] - hues[4]) < abs(hues[0] - hues[2]) < abs(hues[0] - hues[8])
    assert 100 < min(hues) < max(hues) < 310


def test_flat_names_keep_one_colour_and_get_no_marks():
    placement = in_a_row(["sb0", "sb1", "sb2"])
    shapes = compose(placement, lay_out(placement, 400, with_tray=False)).shapes
    assert {one.fill for one in shapes if isinstance(one, Box) and one.title} == {
        palette.MACRO.fill
    }
    assert not any(isinstance(shape, Region) for shape in shapes)


def test_the_bar_of_pins_follows_a_mirrored_macro():
    row = in_a_row(CACHES)
    layout = lay_out(row, 800, with_tray=False)
    outline = layout.rect((0, 0), (4, 8))
    for orientation, side in (("N", 0), ("FN", 2)):
        placement = fe.Placement(
            row.design, {**row.macros, CACHES[0]: fe.Position(0, 0, orientation)}
        )
        (bars,) = marks.pin_edges(row.design, geometry(placement), layout)
        (bar,) = bars.rects
        assert bar[side] == outline[side]
        assert bar[2] - bar[0] < outline.width / 4
