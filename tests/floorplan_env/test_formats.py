"""Designs and placements as values and as files: JSON, `.pl`, limits and atomic writes."""

import json
import os
import pickle
import re
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import floorplan_env as fe
from floorplan_env import Position as At
from floorplan_env import limits
from support.designs import random_design

DEMO = """
{"format": "floorplan-design", "version": 1, "name": "demo",
 "die": {"width": 20, "height": 16},
 "macros": [{"name": "cpu", "width": 6, "height": 4},
            {"name": "ram", "width": 5, "height": 3, "orientations": ["N", "FN"]},
            {"name": "pll", "width": 2, "height": 2,
             "fixed": {"x": 18, "y": 0, "orientation": "N"}}],
 "terminals": [{"name": "clk", "x": 0, "y": 8}],
 "blockages": [{"x": 0, "y": 14, "width": 4, "height": 2}],
 "nets": [{"name": "bus", "weight": 2, "pins": ["cpu", {"node": "ram", "dx": -2.5, "dy": 0}]},
          {"pins": ["clk", "pll", "cpu"]}]}
"""
DEMO_PLACEMENT = """
{"format": "floorplan-placement", "version": 1, "design": "demo",
 "macros": [{"name": "cpu", "x": 0, "y": 0, "orientation": "N"},
            {"name": "ram", "x": 6, "y": 0, "orientation": "N"}]}
"""


def written(path, text):
    path.write_bytes(text.encode())
    return path


def refused(path, message):
    """Expect an error that names the file, then says `message`, and has a remedy."""
    return pytest.raises(
        fe.FloorplanError, match=f"^(?=.*; )(?={re.escape(str(path))}: ).*{re.escape(message)}"
    )


@pytest.fixture
def demo(tmp_path):
    return fe.load_design(written(tmp_path / "demo.json", DEMO))


@pytest.fixture
def sample(samples):
    design = fe.load_design(samples / "design-v1.json")
    return fe.load_placement(samples / "placement-v1.json", design)


def test_demo(demo, tmp_path):
    assert demo == fe.Design(
        "demo",
        fe.Die(20, 16),
        [
            fe.Macro("cpu", 6, 4),
            fe.Macro("ram", 5, 3, ("N", "FN")),
            fe.Macro("pll", 2, 2, fixed=At(18, 0)),
        ],
        [
            fe.Net([fe.Pin("cpu"), fe.Pin("ram", -2.5)], 2, "bus"),
            fe.Net([fe.Pin("clk"), fe.Pin("pll"), fe.Pin("cpu")]),
        ],
        [fe.Terminal("clk", 0, 8)],
        [fe.Blockage(0, 14, 4, 2)],
    )
    grade = fe.grade(demo, fe.load_placement(written(tmp_path / "p.json", DEMO_PLACEMENT), demo))
    r_area = 0.2 + 0.48 * 39 / 44 + 0.32 * (1 - 44 / 320)
    assert (grade.legal, grade.hpwl, grade.area) == (True, 2 * 3.5 + 26, 44)
    assert grade.score == approx(0.5 + 0.25 * (1 - 33 / 43.2) + 0.25 * r_area)


def test_version_1_samples(sample):
    assert sample.design.hash == "43e6b5719c276f93df8f7e6211d1af1616eb06b6f0d4eb61285a0557474f5e93"
    assert fe.grade(sample.design, sample).summary() == {
        "legal": True,
        "violations": 0,
        "hpwl": 2 * (3 + 4.25) + (41 + 13) + 0.5 * (2.5 + 3.5),
        "area": 22 * 12,
        "score": approx(0.7695474953617811),
    }


def test_samples_are_written_as_they_were_read(sample, samples, tmp_path):
    fe.save_design(sample.design, tmp_path / "design-v1.json")
    fe.save_placement(sample, tmp_path / "placement-v1.json")
    for name in ("design-v1.json", "placement-v1.json"):
        assert (tmp_path / name).read_text() == (samples / name).read_text()


CHIP = fe.Design(
    "soc",
    fe.Die(100, 80),
    [
        fe.Macro("u/ram[0]", 30, 20, ("N", "S", "FN", "FS"), halo=(2, 1, 2, 3), fence="memory"),
        fe.Macro("u//#pll", 10, 10, fixed=At(90, 70, "FS"), halo=1.5),
    ],
    [fe.Net([fe.Pin("clk"), fe.Pin("logic"), fe.Pin("u/ram[0]", -15, 4)], 3, "clk")],
    [fe.Terminal("clk", -2, 40)],
    clusters=[fe.Cluster("logic", 12, 12)],
    pitch=0.005,
    fences=[fe.Fence("memory", [(0, 0, 60, 30), (0, 30, 40, 20)], exclusive=True)],
    routing=fe.Routing(10, 8, 5.5, 6, 2.5, 3, smoothing=1),
    origin=(10.25, -4),
    view="clustered",
)


def test_the_sample_with_a_chips_fields(samples, tmp_path):
    assert fe.load_design(samples / "design-v1-chip.json") == CHIP
    assert CHIP.hash == "b86a1a9f62f7d04524e578231cb209db163eea257ca51ec416e615899ccecb77"
    fe.save_design(CHIP, tmp_path / "soc.json")
    assert (tmp_path / "soc.json").read_text() == (samples / "design-v1-chip.json").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[2, 1, 2, 3]", "[2, 1]", "macros[0] ('u/ram[0]'): halo is [2.0, 1.0]"),
        ("[2, 1, 2, 3]", "-1", "macros[0] ('u/ram[0]'): halo is -1.0"),
        ('"fence": "memory"', '"fence": "memry"', "(did you mean 'memory'?)"),
        ('"width": 60', '"width": 0', "fences[0] ('memory'): width is 0.0"),
        ('"columns": 10', '"columns": 2.5', "routing: columns is 2.5"),
        ('"columns": 10', '"columns": NaN', "routing: columns is nan"),
        ('"x": 10.25, ', "", "origin.x: this field is missing"),
        ('"clustered"', '"flat"', "view is 'flat'"),
    ],
)
def test_malformed_chip_fields(old, new, message, samples, tmp_path):
    text = (samples / "design-v1-chip.json").read_text()
    with refused(path := written(tmp_path / "bad.json", text.replace(old, new)), message):
        fe.load_design(path)


def test_a_pl_is_in_the_chips_coordinates_and_json_in_the_dies(tmp_path):
    placement = fe.Placement(CHIP, {"u/ram[0]": At(2, 1), "u//#pll": At(90, 70, "FS")})
    for name, row in (("p.pl", "u/ram[0]\t12.25\t-3\t: N"), ("p.json", '"x": 2, "y": 1')):
        fe.save_placement(placement, tmp_path / name)
        assert row in (tmp_path / name).read_text()
        assert fe.load_placement(tmp_path / name, CHIP).macros == placement.macros


def test_pl_text(sample, tmp_path):
    turned = replace(sample, macros={**sample.macros, "dsp": At(0, 8, "E", 9, 4)})
    fe.save_placement(turned, tmp_path / "p.pl")
    assert [" ".join(line.split()) for line in (tmp_path / "p.pl").read_text().splitlines()] == [
        "UCLA pl 1.0",
        "",
        "pll 38 0 : E /FIXED",
        "cpu 0 0 : N",
        "ram 12 0.5 : W",
        "dsp 0 8 DIMS = (4, 9) : E",
        "glue 10 6 : N",
        "clk -2 15",
    ]


@pytest.mark.parametrize("name", ["p.json", "p.pl", "P.PL"])
def test_round_trips(name, tmp_path):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        design = replace(random_design(rng), clusters=[fe.Cluster("glue", 2, 3)])
        fe.save_design(design, tmp_path / "d.json")
        again = fe.load_design(tmp_path / "d.json")
        assert (again, again.hash) == (design, design.hash)

        macros = {
            m.name: At(
                *rng.normal(size=2) * 10.0 ** rng.integers(-9, 9),
                str(rng.choice(m.orientations)),
                *(rng.uniform(1, 9, 2) if m.aspect else ()),
            )
            for m in design.macros[::-1]
            if not m.fixed
        }
        placement = fe.Placement(design, macros, {"glue": At(1 / 3, 2)})
        fe.save_placement(placement, tmp_path / name)
        back = fe.load_placement(tmp_path / name, design)
        assert [row for row in back.macros.items() if row[0] in macros] == list(macros.items())
        assert back.clusters == placement.clusters
        assert fe.grade(design, back) == fe.grade(design, placement)


def test_hash_covers_all_but_the_name(sample):
    design = sample.design
    assert replace(design, name="other").hash == design.hash
    changes = [
        {"die": fe.Die(40, 31)},
        {"pitch": None},
        {"macros": design.macros[::-1]},
        {"nets": design.nets[1:]},
        {"terminals": [fe.Terminal("clk", 0, 0)]},
        {"blockages": ()},
        {"clusters": [fe.Cluster("glue", 1, 1)]},
    ]
    assert len({design.hash, *(replace(design, **change).hash for change in changes)}) == 8


def test_equal_designs_hash_alike():
    def design(zero, yes, orientations):
        nets = [fe.Net([fe.Pin("a", zero, 1, yes)])]
        return fe.Design("d", fe.Die(2, 2), [fe.Macro("a", 1, 1, orientations)], nets)

    assert design(-0.0, np.True_, iter(["W", "N"])).hash == design(0, True, ("N", "W")).hash


def test_values_are_immutable_and_pickle(sample):
    assert pickle.loads(pickle.dumps(sample)) == sample
    with pytest.raises(FrozenInstanceError):
        sample.design.die.width = 1
    with pytest.raises(TypeError):
        sample.macros["cpu"] = At(1, 1)


@pytest.mark.parametrize(
    ("aspect", "shape"), [((0.5, 2), (6, 6)), ((4, 9), (12, 3)), ((0.25, 0.1), (3, 12))]
)
def test_a_soft_blocks_default_shape_is_nearest_a_square(aspect, shape):
    design = fe.Design("d", fe.Die(20, 20), [fe.Macro.soft("s", 36, aspect)])
    assert fe.Placement(design, {"s": At(0, 0)}).macros["s"] == At(0, 0, "N", *shape)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fe.Macro("a", 1, 1, "NW"), "orientations is 'NW'; give a list"),
        (lambda: fe.Macro("a", 1, 1, fixed=(0, 0)), "give a Position"),
        (lambda: fe.Macro("a", "1", 1), "width is '1'"),
        (lambda: fe.Macro("a", 1, 1, soft_area=-1, aspect=(1, 2)), "soft_area is -1"),
        (lambda: fe.Macro.soft("a", 4, 2), "aspect is 2; give two numbers"),
        (lambda: fe.Net(["a", "b"]), "give Pin objects"),
        (lambda: fe.Design("d", fe.Die(1, 1), None), "macros is None"),
        (lambda: fe.Placement(fe.load_design("easy"), [At(0, 0)]), "give a dict"),
        (lambda: fe.load_design("hard:-1"), "give a seed"),
        (lambda: fe.load_design(f"hard:{2**64}"), "give a seed"),
        (lambda: fe.load_design("chip.xyz"), "chip.xyz: not a design"),
        (lambda: fe.load_design("absent.json"), "absent.json: No such file"),
        (lambda: fe.load_design(7), "7 is not a path"),
        (lambda: fe.load_design("easy", dead_space=-0.1), "dead space is -0.1"),
        (lambda: fe.load_placement("p.txt", fe.load_design("easy")), "end the name in .json, "),
        (lambda: fe.save_design(fe.load_design("easy"), "d.pl"), "end the name in .json"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(fe.FloorplanError, match=re.escape(message)):
        build()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + DEMO,
        DEMO.replace("\n", "\r\n"),
        DEMO.replace("\n", "\r"),
        DEMO.replace('"version": 1', '"version": 1.0').replace("20", "2e1"),
        DEMO.replace('"name": "demo",', ""),
        json.dumps(json.loads(DEMO), sort_keys=True, indent="\t"),
        "# mm\n" + DEMO.replace(",\n", ', // "a\n\n').replace('"die"', '/* x,\n y */ "die"'),
        re.sub(r'"\w+":|floorplan-design', lambda key: key[0].title(), DEMO).replace('N"', 'n"'),
    ],
    ids=["bom", "crlf", "cr", "floats", "unnamed", "sorted", "comments", "case"],
)
def test_json_as_people_save_it(saved, demo, tmp_path):
    assert fe.load_design(written(tmp_path / "demo.JSON", saved)) == demo


def test_any_file_name_can_name_a_design(tmp_path):
    path = written(tmp_path / "puce\u202fé.json", DEMO.replace('"name": "demo",', ""))
    assert fe.load_design(path).name == "puce_é"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (DEMO, "", "the file is empty"),
        (DEMO, DEMO[:-4], "line 11, column 41: the file ends early"),
        (DEMO, DEMO[:20], "the file ends early"),
        (DEMO, f"```json{DEMO}```", "line 1, column 1: not valid JSON at '```json'"),
        (DEMO, "[" * 100_000, "nested too deeply"),
        (DEMO, "[]", '"format" is missing'),
        (DEMO, DEMO_PLACEMENT, "\"format\" is 'floorplan-placement'"),
        (' "die"', ' /* a\nb */ mm "die"', "line 4, column 6: not valid JSON at 'mm"),
        (' "die"', ' /* mm\n "die"', "the file ends early"),
        ('"width": 20', '"width": 20, "Width": 2', "'width' stands twice"),
        ('"demo"', "“demo”", "not valid JSON at '“demo”,'"),
        ("16}", "16,}", "a comma follows the last item"),
        ('"version": 1', '"version": 5', "version 5 is newer than 4; upgrade"),
        ('"version": 1', '"version": "1"', "\"version\" is '1'"),
        ('"width": 20', '"width": 20, "width": 2', "'width' stands twice"),
        ('"width": 20', '"width": 0', "die: width is 0.0"),
        ('"width": 20, ', "", "die.width: this field is missing"),
        ('"width": 6', '"widht": 6', "macros[0].widht: unknown field"),
        ('"width": 6', '"width": "6"', 'macros[0].width: is "6"; give a number'),
        ('"width": 6', '"width": null', "macros[0].width: is null; give a number"),
        ('"width": 6', '"width": true', "macros[0].width: is true; give a number"),
        ('"width": 6', '"width": NaN', "macros[0] ('cpu'): width is nan"),
        ('"width": 6', '"width": 1' + "0" * 400, "macros[0]"),
        ('"width": 6', '"area": 6', "macros[0] ('cpu'): has height and area"),
        ('"width": 6, "height": 4', '"area": 6, "aspect": [1]', "aspect is [1.0]"),
        ('"name": "cpu", ', "", "macros[0].name: this field is missing"),
        ('"name": "cpu"', '"name": "c\\u0000"', "printable characters"),
        ('"name": "cpu"', '"name": "clk"', "'clk' is used twice"),
        ('"FN"', '"R90"', "macros[1] ('ram'): an orientation is 'R90'; choose from N, W"),
        ('["N", "FN"]', "[]", "macros[1] ('ram'): orientations is empty"),
        ('["N", "FN"]', '"N"', 'macros[1].orientations: is "N"; give a list'),
        ('"weight": 2', '"weight": -2', "nets[0] ('bus'): weight is -2.0"),
        ('["clk", "pll", "cpu"]', "[]", "nets[1]: the net has no pins"),
        ('["clk",', "[3,", "nets[1].pins[0]: is 3; give an object"),
        ('["clk",', '["CLK",', "line 11: nets[1]: no macro, cluster or terminal is named 'CLK' ("),
        ('"name": "demo"', '"pitch": 0', "pitch is 0.0"),
    ],
    ids=lambda text: text[:24],
)
def test_malformed_designs(old, new, message, tmp_path):
    path = written(tmp_path / "bad.json", DEMO.replace(old, new))
    with refused(path, message):
        fe.load_design(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"ram"', '"rom"', "line 4: the design has no macro 'rom' (did you mean 'ram'?)"),
        ('"ram"', '"clk"', "no macro 'clk'"),
        ('"ram"', '"cpu"', "macros[1] ('cpu'): is placed twice"),
        ('"x": 6, ', "", "macros[1].x: this field is missing"),
        ('"x": 6', '"x": Infinity', "macros[1] ('ram'): x is inf"),
        ('"x": 6', '"x": 6, "width": 5', "has half a shape"),
        ('"x": 6', '"x": 6, "width": 3, "height": 5', "'ram' is 5 x 3 and not soft"),
        ('"N"}]', '"north"}]', "macros[1] ('ram'): orientation is 'north'"),
    ],
)
def test_malformed_placements(old, new, message, demo, tmp_path):
    path = written(tmp_path / "bad.json", DEMO_PLACEMENT.replace(old, new))
    with refused(path, message):
        fe.load_placement(path, demo)


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("cp1252", 2)])
def test_other_encodings_are_named(encoding, line, tmp_path):
    (tmp_path / "d.json").write_text(DEMO.replace("demo", "démo"), encoding)
    with refused(tmp_path / "d.json", f"line {line}: not UTF-8 text; save the file as UTF-8"):
        fe.load_design(tmp_path / "d.json")


def test_a_placement_of_another_design_warns(demo, tmp_path):
    path = written(tmp_path / "p.json", DEMO_PLACEMENT.replace("demo", "other"))
    with pytest.warns(fe.FloorplanWarning, match="made for the design 'other', not 'demo'"):
        assert fe.load_placement(path, demo).macros["ram"] == At(6, 0)


def test_pl_refuses_a_name_that_it_cannot_hold(tmp_path):
    design = fe.Design("d", fe.Die(2, 2), [fe.Macro("two words", 1, 1)])
    with refused(tmp_path / "p.pl", "'two words'; write .json"):
        fe.save_placement(fe.Placement(design, {"two words": At(0, 0)}), tmp_path / "p.pl")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"macros": [0] * 20_001}, "more than 20,000 macros"),
        ({"nets": [{"pins": [0] * 51}] * 2}, "more than 100 pins"),
    ],
    ids=["macros", "pins"],
)
def test_limits_come_before_the_check_of_each_field(fields, message, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PINS", 100)
    path = written(tmp_path / "big.json", json.dumps(json.loads(DEMO) | fields))
    with refused(path, message):
        fe.load_design(path)


def test_an_oversize_file_is_not_read(tmp_path):
    path = written(tmp_path / "big.json", "")
    os.truncate(path, 2**31 + 1)
    with refused(path, "larger than 2 GiB"):
        fe.load_design(path)
    path.unlink()


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(28, "No space left"), fe.FloorplanError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file(failure, raised, sample, tmp_path, monkeypatch):
    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    path = written(tmp_path / "old.json", "old")
    for save, value in ((fe.save_design, sample.design), (fe.save_placement, sample)):
        with pytest.raises(raised):
            save(value, path)
        assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_write_keeps_links_and_permissions(demo, tmp_path):
    target, link = written(tmp_path / "target.json", "old"), tmp_path / "link.json"
    target.chmod(0o640)
    link.symlink_to(target)
    fe.save_design(demo, link)
    assert link.is_symlink()
    assert (fe.load_design(target), target.stat().st_mode & 0o777) == (demo, 0o640)


def test_unwritable_paths(demo, tmp_path):
    (tmp_path / "folder.json").mkdir()
    for name, message in (("folder.json", "is a folder"), (f"{__file__}/d.json", "not a folder")):
        with refused(tmp_path / name, message):
            fe.save_design(demo, tmp_path / name)


@pytest.mark.parametrize(("name", "counts"), [("ibm01", (246, 908)), ("ariane133", (133, 811))])
def test_real_json_designs(name, counts, data, tmp_path):
    design = fe.load_design(data / "peers" / f"{name}-macros.json")
    assert (len(design.macros), len(design.nets)) == counts
    fe.save_design(design, tmp_path / "d.json")
    assert fe.load_design(tmp_path / "d.json") == design
