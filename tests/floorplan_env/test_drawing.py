import copy
import os
import pickle
import subprocess
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image, ImageSequence

import floorplan_env as fe
from floorplan_env import Position
from floorplan_env.drawing import check_picture_path, marks, palette, pictures, save_picture
from floorplan_env.drawing.layout import lay_out
from floorplan_env.drawing.status import overlap_regions
from floorplan_env.drawing.viewer import Viewer
from floorplan_env.errors import InputError
from floorplan_env.model.geometry import geometry
from floorplan_env.model.orientation import ORIENTATIONS
from support.designs import legal_actions, random_design
from support.pictures import DEMO, LEGAL, SIZE, SVG, Picture, demo, red, svg, texts, where

OVERLAPPING = demo(cpu=(0, 0), ram=(4, 2))


def frames(placement, folder):
    save_picture(placement, folder / "picture.gif", size=300)
    with Image.open(folder / "picture.gif") as image:
        return [
            (np.array(frame.convert("RGB")), frame.info["duration"])
            for frame in ImageSequence.Iterator(image)
        ]


def python(code, **variables):
    unset = ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR")
    env = {key: value for key, value in os.environ.items() if key not in unset} | variables
    start = (
        "import sys, floorplan_env as fe\n"
        "from floorplan_env.drawing.viewer import Viewer\n"
        "empty = fe.Placement(fe.load_design('easy'), {})\n"
    )
    command = [sys.executable, "-c", start + code]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def test_each_kind_has_its_colour_and_a_legal_picture_has_no_red(tmp_path):
    design = replace(
        DEMO,
        macros=(*DEMO.macros, fe.Macro.soft("dsp", 12, (0.3, 3))),
        clusters=(fe.Cluster("glue", 4, 3),),
    )
    placement = demo(design, cpu=(0, 0), ram=(12, 10), dsp=(8, 0, "N", 6, 2))
    picture = Picture(replace(placement, clusters={"glue": Position(1, 7)}), tmp_path)
    assert max(picture.pixels.shape) == SIZE
    assert picture.at(1, 3) == palette.MACRO.fill
    assert picture.at(19.6, 1.7) == palette.FIXED.fill
    assert picture.at(13.5, 1.5) == palette.SOFT.fill
    assert picture.at(9, 3) == palette.DIE
    assert picture.at(-3, 8) == palette.INK
    assert palette.BLOCKAGE.fill in {picture.at(x, 15) for x in np.arange(1, 2, 0.1)}
    cluster = picture.at(2, 9.4)
    assert cluster[2] < cluster[1] - 50
    assert not red(picture.pixels).any()


def test_y_points_up(tmp_path):
    pixels = Picture(demo(cpu=(0, 9), ram=(12, 9)), tmp_path).pixels
    macro_row, macro_column = np.median(where(pixels, palette.MACRO.fill), axis=0)
    fixed_row, fixed_column = np.median(where(pixels, palette.FIXED.fill), axis=0)
    assert macro_row < fixed_row
    assert macro_column < fixed_column


@pytest.mark.parametrize(
    ("ram", "solid", "pale"),
    [
        ((4, 2), (4.5, 2.5), (8, 2.5)),
        ((2, 12), (3, 14.5), (6.5, 12.5)),
        ((17, 8), (21, 9), (18, 10.5)),
        ((14, 1), (18.5, 1.8), (15, 3.5)),
    ],
    ids=["macro", "blockage", "off the die", "fixed macro"],
)
def test_offenders_are_pale_red_and_overlaps_solid(tmp_path, ram, solid, pale):
    picture = Picture(demo(cpu=(0, 0), ram=ram), tmp_path, nets=False)
    assert picture.at(*solid) == palette.RED
    assert picture.at(*pale) == palette.OFFENDER.fill
    assert picture.at(1, 3) == (palette.OFFENDER if ram == (4, 2) else palette.MACRO).fill


def test_overlap_regions_cover_exactly_the_cells_in_conflict():
    rng = np.random.default_rng(0)
    sizes, corners = rng.integers(1, 8, (30, 2)), rng.integers(0, 23, (30, 2))
    macros = [
        fe.Macro(f"m{i}", *sizes[i], fixed=Position(*corners[i]) if i < 10 else None)
        for i in range(30)
    ]
    design = fe.Design("heap", fe.Die(30, 30), macros)
    placement = fe.Placement(design, {f"m{i}": Position(*corners[i]) for i in range(10, 30)})
    movable, fixed, drawn = np.zeros((3, 30, 30), int)
    for i, ((x, y), (width, height)) in enumerate(zip(corners, sizes, strict=True)):
        (fixed if i < 10 else movable)[x : x + width, y : y + height] += 1
    offenders = fe.grade(design, placement).offenders
    regions = overlap_regions(design, geometry(placement), offenders, np.array([0.0, 0, 30, 30]))
    for left, bottom, right, top in regions.astype(int):
        drawn[left:right, bottom:top] += 1
    assert ((fixed > 1) & (movable == 0)).any()
    np.testing.assert_array_equal(drawn, (movable > 0) & (movable + fixed > 1))


def test_the_wedge_tells_all_eight_orientations_apart(tmp_path):
    design = fe.Design("one", fe.Die(4, 4), (fe.Macro("a", 4, 4),))
    wedges = {
        o: svg(demo(design, a=(0, 0, o)), tmp_path).find(SVG + "polygon").get("points")
        for o in ORIENTATIONS
    }
    assert len(set(wedges.values())) == 8
    turned = Picture(demo(design, a=(0, 0, "W")), tmp_path)
    assert turned.at(3.98, 0.02) == palette.MACRO.edge
    assert turned.at(0.02, 0.02) == palette.MACRO.fill


def test_nets_end_at_oriented_pins_and_can_be_left_out(tmp_path):
    placement = demo(cpu=(0, 0, "W"), ram=(12, 10, "FN"))
    lines = svg(placement, tmp_path).findall(SVG + "g")[-2]
    ends = [(float(line.get("x1")), float(line.get("y1"))) for line in lines]
    pins = lay_out(placement, SIZE, with_tray=False).points(np.array([[1, 6], [17, 11.5]]))
    np.testing.assert_allclose(ends, pins, atol=0.01)
    assert Picture(placement, tmp_path).at(9, 8.75) != palette.DIE
    assert Picture(placement, tmp_path, nets=False).at(9, 8.75) == palette.DIE


def test_many_nets_are_sampled_and_faint(tmp_path, monkeypatch):
    monkeypatch.setattr(marks, "MAX_LINES", 1_000)
    few = svg(LEGAL, tmp_path).find(SVG + "g[@stroke-opacity]")
    crowded = replace(LEGAL, design=replace(DEMO, nets=DEMO.nets * 2_000))
    many = svg(crowded, tmp_path).find(SVG + "g[@stroke-opacity]")
    assert 900 < len(many) < 1_100
    assert float(many.get("stroke-opacity")) < float(few.get("stroke-opacity")) / 2


@pytest.mark.parametrize(
    ("placement", "verdict", "scored"),
    [
        (LEGAL, "legal", True),
        (OVERLAPPING, "ILLEGAL: 1 violation", True),
        (demo(), "0 of 2 placed", False),
        (demo(cpu=(0, 0)), "1 of 2 placed", False),
        (demo(cpu=(0, 12)), "ILLEGAL: 1 violation, 1 of 2 placed", False),
    ],
)
def test_the_caption_leads_with_the_verdict(tmp_path, placement, verdict, scored):
    root = svg(placement, tmp_path)
    score = f"score {fe.grade(DEMO, placement).score:.6f}"
    assert root.find(SVG + "title").text.startswith(f"{verdict} · demo · ")
    assert {verdict, "demo"} <= set(texts(root))
    assert [text.endswith(score) for text in texts(root) if "score" in text] == [True] * scored
    assert Viewer("ansi", 8).render(placement).startswith(f"{verdict} | demo\n")
    assert red(Picture(placement, tmp_path).pixels).any() == ("ILLEGAL" in verdict)


def test_missing_clusters_count_only_once_every_macro_is_placed():
    design = replace(DEMO, clusters=(fe.Cluster("glue", 4, 3),))
    text = Viewer("ansi", 8).render
    assert text(demo(design, cpu=(0, 0))).startswith("1 of 2 placed")
    assert text(replace(LEGAL, design=design)).startswith("ILLEGAL: 1 violation")


def test_waiting_macros_are_in_the_tray_to_scale(tmp_path):
    picture = Picture(demo(ram=(0, 0)), tmp_path)
    waiting_pixels = where(picture.pixels[:, int(picture.layout.tray.left) :], palette.WAITING.fill)
    extent = np.ptp(waiting_pixels, axis=0) / picture.layout.scale
    np.testing.assert_allclose(extent, (4, 6), atol=0.3)


def test_a_tray_that_cannot_be_to_scale_says_so(tmp_path):
    design = fe.Design("tight", fe.Die(10, 10), (fe.Macro("a", 30, 30),))
    assert "to place, at 1:3.5" in texts(svg(demo(design), tmp_path))


def test_labels_turn_shorten_or_drop(tmp_path):
    path = "top/" * 30 + "bank3"
    macros = fe.Macro("upright", 4, 40), fe.Macro(path, 30, 9), fe.Macro("speck", 1, 1)
    design = fe.Design("names", fe.Die(100, 100), macros)
    root = svg(demo(design, upright=(0, 0), speck=(50, 50), **{path: (9, 0)}), tmp_path)
    turns = {text.text: text.get("transform", "") for text in root.iter(SVG + "text")}
    assert turns["upright"].startswith("rotate(-90")
    assert turns["…bank3"] == ""
    assert "speck" not in turns
    assert "speck: 1 x 1 at (50, 50), N" in [title.text for title in root.iter(SVG + "title")]


def test_names_stay_text_in_svg(tmp_path):
    name = '<script>&"é'
    design = fe.Design(name, fe.Die(10, 10), (fe.Macro(name, 9, 9),))
    root = svg(demo(design, **{name: (0, 0)}), tmp_path)
    assert texts(root).count(name) == 2
    assert root.find(f"{SVG}rect/{SVG}title").text.startswith(name)
    assert b"<script" not in (tmp_path / "picture.svg").read_bytes()


def test_distant_things_stand_at_the_edge(tmp_path):
    design = replace(
        DEMO,
        macros=(*DEMO.macros, fe.Macro("moon", 1, 1, fixed=Position(5, -1e14))),
        terminals=(fe.Terminal("far", 1e15, 8),),
    )
    placement = replace(LEGAL, design=design)
    picture = Picture(placement, tmp_path)
    assert picture.layout.scale * 20 > 0.7 * SIZE
    assert picture.at(1e15, 8) == palette.INK
    assert picture.at(5.5, -1e14) == palette.FIXED.fill
    assert any("2 far away" in text for text in texts(svg(placement, tmp_path)))


@pytest.mark.parametrize("die", [(400, 20), (20, 400), (1e15, 1e-15), (1e-15, 1e15), (1e-9, 1e-9)])
@pytest.mark.parametrize("rows", [{}, {"cpu": (0, 0), "ram": (1, 1)}])
def test_any_die_fits_the_size(tmp_path, die, rows):
    placement = demo(replace(DEMO, die=fe.Die(*die)), **rows)
    height, width, _ = Picture(placement, tmp_path).pixels.shape
    assert max(height, width) == SIZE
    assert height % 2 == width % 2 == 0
    assert len(Viewer("ansi", 8).render(placement).splitlines()) < 50


@pytest.mark.parametrize("seed", range(12))
def test_red_appears_exactly_when_the_grader_finds_a_violation(seed):
    rng = np.random.default_rng(seed)
    design = random_design(rng)
    rows = {m.name: (7 * i, 0) for i, m in enumerate(design.macros) if m.fixed is None}
    placement = demo(design, **rows)
    frame = Viewer("rgb_array", 8).render(placement)
    assert red(frame).any() != fe.grade(design, placement).legal


def test_a_benchmark_has_a_tooltip_for_every_macro(tmp_path, data):
    design = fe.load_design(data / "gsrc/hard/n100.blocks")
    root = svg(fe.load_placement(data / "gsrc/hard/n100.pl", design), tmp_path)
    names = {title.text.partition(":")[0] for title in root.findall(f"{SVG}rect/{SVG}title")}
    assert names == {macro.name for macro in design.macros}


def test_a_gif_follows_the_order_of_placing_and_holds_its_end(tmp_path):
    placement = demo(ram=(12, 10), cpu=(0, 0))
    (empty, pause), (half, _), (full, hold) = frames(placement, tmp_path)
    points = lay_out(placement, 300, with_tray=True).points(np.array([[16.5, 12.6], [0.7, 3.4]]))
    ram, cpu = (tuple(point[::-1]) for point in points.astype(int))
    colours = [[(*frame[at], 255) for at in (ram, cpu)] for frame in (empty, half, full)]
    assert colours == [
        [palette.DIE, palette.DIE],
        [palette.NEWEST.fill, palette.DIE],
        [palette.MACRO.fill, palette.MACRO.fill],
    ]
    assert hold > 4 * pause
    assert len(np.unique(np.reshape([empty, half, full], (-1, 3)), axis=0)) <= 256
    assert not red([empty, half, full]).any()


def test_a_gif_has_few_frames_for_many_macros_and_one_for_none(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_STEPS", 5)
    design = fe.load_design("hard")
    placement = demo(design, **{m.name: (i, i) for i, m in enumerate(design.macros)})
    assert [frame[0, 0].tolist() for frame, _ in frames(placement, tmp_path)] == [[255] * 3] * 6
    assert len(frames(demo(design), tmp_path)) == 1


@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("a.Svg", b"<?xml"), ("a.GIF", b"GIF89a")]
)
def test_the_extension_chooses_the_format(tmp_path, name, start):
    check_picture_path(tmp_path / name)
    assert not list(tmp_path.iterdir())
    save_picture(LEGAL, str(tmp_path / name), size=200)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("a.jpg", r"a\.jpg: .*\.png, \.svg or \.gif"),
        (f"{__file__}/a.png", "is not a folder"),
        ("a\0.png", "not a path"),
        (None, "not a path"),
    ],
)
def test_bad_paths_are_refused_early_and_late(tmp_path, monkeypatch, path, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        check_picture_path(path)
    with pytest.raises(InputError, match=message):
        save_picture(LEGAL, path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 199}, "from 200 to 4,096"),
        ({"size": 4_097}, "from 200 to 4,096"),
        ({"size": "800"}, "whole number"),
        ({"nets": "no"}, "True or False"),
        ({"placement": DEMO}, "give a Placement"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        save_picture(**{"placement": LEGAL, "path": tmp_path / "a.png"} | options)


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "a.png"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        save_picture(LEGAL, path, size=200)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_text_has_y_up_and_marks_everything():
    lines = Viewer("ansi", 8).render(OVERLAPPING).splitlines()
    rows = lines[3:19][::-1]
    assert rows[0] == "|" + "a" * 12 + "." * 24 + "cccc|"
    assert rows[2] == "|" + "a" * 8 + "!!!!" + "b" * 6 + "." * 22 + "|"
    assert rows[8] == "*" + "." * 40 + "|"
    assert rows[15] == "|" + "#" * 8 + "." * 32 + "|"
    assert "a=cpu  b=ram  c=pll(fixed)" in lines[20]
    assert lines[21] == "at fault: cpu, ram"


def test_text_shrinks_a_large_die_and_keeps_small_macros():
    text = Viewer("ansi", 8).render(demo(replace(DEMO, die=fe.Die(9e3, 9e3)), cpu=(8e3, 8e3)))
    rows = [line for line in text.splitlines() if line[-1] == "|"]
    assert {len(row) for row in rows} == {82}
    assert ["a" in row for row in rows] == [i == 3 for i in range(40)]


def test_frames_keep_one_even_shape_across_episodes():
    env = gym.make("Floorplan/Easy-v0", render_mode="rgb_array_list")
    rng, shapes = np.random.default_rng(0), set()
    for seed in range(4):
        observation, _ = env.reset(seed=seed)
        for _ in range(4):
            observation, *_ = env.step(legal_actions(observation["action_mask"], rng))
        episode = env.render()
        assert len({frame.tobytes() for frame in episode}) == 5
        shapes |= {(frame.shape, frame.dtype) for frame in episode}
    (((height, width, channels), dtype),) = shapes
    assert (height % 2, width % 2, channels, dtype) == (0, 0, 3, np.uint8)


@pytest.mark.filterwarnings("error")
def test_check_env_passes_in_every_render_mode():
    env = gym.make("Floorplan/Easy-v0", render_mode="rgb_array").unwrapped
    check_env(env)
    assert env.render().ndim == 3


def test_only_human_mode_loads_pygame_and_it_prints_nothing():
    code = (
        "for mode in 'rgb_array', 'ansi', 'human':\n"
        "    Viewer(mode, 1000).render(empty)\n"
        "    print('pygame' in sys.modules)"
    )
    assert python(code, SDL_VIDEODRIVER="dummy") == "False\nFalse\nTrue\n"


@pytest.mark.parametrize("driver", [None, "absent"])
def test_human_mode_without_a_display_suggests_rgb_array(driver):
    code = (
        "import pygame, warnings\n"
        "warnings.simplefilter('error', fe.FloorplanWarning)\n"
        "pygame.display.get_driver = lambda: 'offscreen'\n"
        "try: Viewer('human', 8).render(empty)\n"
        "except (fe.FloorplanError, fe.FloorplanWarning) as error: print(repr(error))"
    )
    said = python(code, **({"SDL_VIDEODRIVER": driver} if driver else {}))
    assert "rgb_array" in said
    assert ("FloorplanError" if driver else "FloorplanWarning") in said


def shown(viewer, placement):
    import pygame

    assert viewer.render(placement) is None
    return pygame.surfarray.array3d(viewer._window._native.get_surface()).swapaxes(0, 1)


def test_windows_are_independent_and_survive_copying():
    import pygame

    first = Viewer("human", 1_000)
    first.render(LEGAL)
    others = [copy.deepcopy(first), pickle.loads(pickle.dumps(first))]
    for other in others:
        other.render(LEGAL)
    first.close()
    first.close()
    expected = Viewer("rgb_array", 8).render(OVERLAPPING)
    for other in others:
        np.testing.assert_array_equal(shown(other, OVERLAPPING), expected)
        pygame.quit()
    others[0].render(LEGAL)
    pygame.display.quit()
    pygame.display.init()
    np.testing.assert_array_equal(shown(others[0], OVERLAPPING), expected)
    for other in others:
        other.close()


def test_a_window_that_the_user_closes_stays_closed():
    import pygame

    closed, kept = Viewer("human", 1_000), Viewer("human", 1_000)
    closed.render(LEGAL)
    kept.render(LEGAL)
    pygame.event.post(pygame.Event(pygame.WINDOWCLOSE, window=closed._window._native))
    assert red(shown(kept, OVERLAPPING)).any()
    closed.render(LEGAL)
    assert closed._window._native is None
    closed.close()
    assert len(where(shown(closed, LEGAL), palette.MACRO.fill))
    closed.close()
    kept.close()
