"""Real constraint files, the stored form of a reading, and `floorplan intent read`."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import floorplan_env as fe
from floorplan_env.errors import InputError
from planner_wrapper.readers import Reading, domains, read, scenarios
from support.saving import HABITS

CLOCK = "create_clock -name clk -period 2 [get_ports clk]\n"
VIEWS = """\
create_library_set -name slow -timing {a.lib b.lib}
create_rc_corner -name cmax -T 125
create_delay_corner -name wc -library_set slow -rc_corner cmax
create_delay_corner -name bc -library_set slow
create_constraint_mode -name func -sdc_files [list func.sdc]
create_constraint_mode -name test -sdc_files {func.sdc scan.sdc}
create_analysis_view -name wc_func -constraint_mode func -delay_corner wc
create_analysis_view -name bc_func -constraint_mode func -delay_corner bc
create_analysis_view -name wc_test -constraint_mode test -delay_corner wc
"""


def check_sdc(reading, expected):
    clocks, one = reading.summary()["clocks"], reading.modes[0]
    assert list(clocks) == list(expected["clocks"])
    for name, clock in expected["clocks"].items():
        assert clocks[name]["period_ns"] == pytest.approx(clock["period_ns"])
        assert all(clocks[name].get(key) == clock.get(key) for key in ("kind", "sources", "master"))
    for need in ("input_delay", "output_delay", "drive", "load"):
        assert (need not in one.missing) == expected[need]
    kept = any(exception.kind == "max_delay" for exception in one.mode.exceptions)
    listed = any(item.subject == "set_max_delay" for item in one.unchecked)
    assert (kept or listed) == expected["max_delay"]
    declared = {None: None, "ns": 1, "ps": 0.001}[expected["declared_time_unit"]]
    library = expected["given"]["library_time_unit_ns"]
    assert reading.time_unit_ns == (declared or library)
    assert reading.time_unit_from == ("file" if declared else "user")
    assert any("conflict" in w for w in reading.warnings) == (declared not in (None, library))


def check_upf(reading, expected):
    assert [(one.name, list(one.elements), one.rectangles) for one in domains(reading)] == [
        (name, ["."] * one["include_scope"] + one["elements"], ())
        for name, one in expected["power_domains"].items()
    ]
    counts = {one.command: one.count for one in reading.no_effect}
    assert counts.items() <= expected["command_counts"].items()
    assert expected["command_counts"].keys() - counts <= {"create_power_domain", "set_scope"}


def check_mmmc(reading, expected):
    assert {one.mode.name: list(one.sdc_files) for one in reading.modes} == expected["modes"]
    assert [view.name for view in reading.views] == list(expected["views"])
    for view in reading.views:
        assert {"mode": view.mode, "delay_corner": view.delay_corner} == expected["views"][
            view.name
        ]
        corner = expected["delay_corners"][view.delay_corner]
        assert view.rc_corner == (corner.get("rc_corner") or corner["late_rc_corner"])
        sets = expected["timing_conditions"].get(corner.get("late_timing_condition"))
        libraries = expected["library_sets"][sets[0] if sets else corner["library_set"]]
        assert [Path(one).name for one in view.libraries] == libraries
    periods = [one.corner.mode.main_clock.period_ns for one in scenarios(None, reading)]
    assert periods in ([1.3, 1.3], [0.9, 0.9])


def test_every_real_file_gives_what_is_expected(data, subtests):
    root = data / "intent"
    entries = json.loads((root / "expected.json").read_text())
    assert len(entries) >= 24
    for name, expected in entries.items():
        with subtests.test(name):
            given, path, kind = expected["given"], root / name, expected["kind"]
            reading = read(
                kind,
                path.read_bytes(),
                path=path,
                env={k: f"{root}{v}" if v[0] == "/" else v for k, v in given["env"].items()},
                variables=given["vars"],
                prelude=[root / one for one in given["prelude"]],
                time_unit=given.get("library_time_unit_ns"),
            )
            {"sdc": check_sdc, "upf": check_upf, "mmmc": check_mmmc}[kind](reading, expected)
            assert reading.not_understood == ()
            others = given["prelude"] + expected["sourced"]
            others += expected.get("mode_sdc_in_corpus", {}).get("CON", [])
            assert [((path.parent / one).resolve(), content) for one, content in reading.files] == [
                (root / one, (root / one).read_bytes()) for one in others
            ]
            assert Reading.from_json(reading.to_json()) == reading
            if expected["error_without_inputs"]:
                with pytest.raises(InputError, match=r": line \d+: .*; give it with --") as said:
                    read(kind, path.read_bytes(), path=path)
                assert expected["error_without_inputs"] in str(said.value)


def test_a_stored_reading_of_version_1_opens(samples):
    text = (samples / "reading-v1.json").read_text()
    reading = Reading.from_json(text)
    assert reading.digest == "99d136ffe90c4661290c84c77619a8aa05771c9290a4eb8d897211dd182c1f06"
    slow, fast = scenarios(None, reading)
    assert (slow.name, slow.corner.scale, slow.missing, fast.name) == ("wc", 1.1, ("load",), "bc")
    assert slow.corner.mode.clocks[1] == fe.Clock("half", 4, ("div/Q",))
    assert slow.corner.mode.crossings == (fe.Crossing("clk", "half", 2),)
    assert dict(reading.files)["func.sdc"].startswith(b"\xef\xbb\xbf# \xc2\xb5\r\n")
    upf = Reading.from_json((samples / "reading-v1-upf.json").read_text())
    assert domains(upf) == (fe.Domain("PD", ("cpu",), ((1, 2, 3, 4),)),)
    for damaged in (text.replace('"version":1', '"version":3'), text[:-9]):
        with pytest.raises(InputError, match="upgrade"):
            Reading.from_json(damaged)


def test_the_digest_covers_every_input_and_not_the_place(folder):
    def digest(place="a", part="# one", main=b"source part.tcl", **given):
        (folder / place).mkdir(exist_ok=True)
        (folder / place / "part.tcl").write_text(part)
        return read("sdc", main, path=folder / place / "top.sdc", **given).digest

    digests = [
        digest(),
        digest(part="# two"),
        digest(main=b"source  part.tcl"),
        digest(env={"A": "1"}),
        digest(variables={"A": "1"}),
        digest(time_unit="ps"),
        digest(prelude=["a/part.tcl"]),
    ]
    assert len(set(digests)) == len(digests)
    assert digest("b") == digests[0]


@pytest.mark.parametrize("habit", [habit for habit in HABITS if habit != "tight"])
def test_files_as_people_save_them(habit):
    text = CLOCK + "set_input_delay 0.5 -clock clk [all_inputs]\n"
    mode = read("sdc", HABITS[habit](text).encode()).modes[0].mode
    assert mode.clocks == (fe.Clock("clk", 2, ("clk",)),)
    assert mode.input_delays == (fe.PortDelay(("*",), 0.5, "clk"),)


def test_views_take_their_own_files_and_no_others(folder):
    Path("func.sdc").write_text(CLOCK + "set_load 1 [all_outputs]\nset_timing_derate 1.2")
    derate = "set_timing_derate -delay_corner bc -cell_delay 0.6\n"
    with pytest.raises(
        InputError, match=r"^views.tcl: line 6: the mode 'test' has scan.sdc, which is not"
    ):
        read("mmmc", VIEWS.encode(), path="views.tcl")
    Path("scan.sdc").write_text("create_clock -name scan -period 1 tck\nset_timing_derate 1")
    mmmc = read("mmmc", (VIEWS + derate).encode(), path="views.tcl")
    sdc = read("sdc", b"create_clock -name other -period 7")
    found = scenarios(sdc, mmmc)
    assert [(one.name, one.source, one.corner.mode.main_clock.name) for one in found] == [
        ("wc_func", "mmmc", "clk"),
        ("bc_func", "mmmc", "clk"),
        ("wc_test", "mmmc", "scan"),
    ]
    assert [(s.corner.scale, s.corner.wire_scale) for s in found] == [(1.2, 1), (0.6, 2), (1, 1)]
    assert found[0].missing == ("input_delay", "output_delay", "drive")
    assert [(one.name, one.source) for one in scenarios(sdc, None)] == [("default", "sdc")]
    assert [len(one.missing) for one in scenarios(None, None)] == [5]
    assert [one.name for one in scenarios(sdc, replace(mmmc, views=()))] == ["default"]


def test_modes_are_apart_and_inactive_views_are_not_timed(folder):
    Path("func.sdc").write_text("create_clock -name clk -period $period clk")
    Path("scan.sdc").write_text("create_clock -name scan -period 50000 tck")
    text = f"setLibraryUnit -time 1ps\nset period 800\n{VIEWS}"
    text += "set_analysis_view -setup {wc_test} -hold [list bc_func]"
    mmmc = read("mmmc", text.encode(), path="views.tcl")
    assert {
        one.name: [clock.period_ns for clock in one.corner.mode.clocks]
        for one in scenarios(None, mmmc)
    } == {"bc_func": [0.8], "wc_test": [0.8, 50]}
    assert mmmc.summary()["views"] == ["wc_func", "bc_func", "wc_test"]
    assert "leaves out wc_func" in mmmc.warnings[0]


@pytest.mark.parametrize(("kind", "lack"), [("upf", "no power domain"), ("mmmc", "no analysis")])
def test_an_empty_file_is_doubted(kind, lack):
    assert [lack in said for said in read(kind, b"").warnings] == [True]


def test_domains_honour_scopes(folder):
    Path("core.upf").write_text(
        "create_power_domain CORE -include_scope\nset_scope /l1\n"
        "create_power_domain RAM -elements {bank[0] ../tags}\n"
        "set_domain_area RAM -area {10 20 40 60}"
    )
    text = """create_power_domain TOP
        load_upf core.upf -scope cpu
        set old [set_scope gpu]
        create_power_domain SHADER -elements [find_objects . -pattern sh*]
        set_scope $old
        create_power_domain LATE
        create_power_domain LATE -update -elements dsp[1]
        add_domain_elements LATE -elements io
        set_domain_area cpu/CORE -area {0 0 5 5}"""
    assert domains(read("upf", text.encode(), path="top.upf")) == (
        fe.Domain("TOP", (".",)),
        fe.Domain("cpu/CORE", ("cpu",), ((0, 0, 5, 5),)),
        fe.Domain("cpu/l1/RAM", ("cpu/l1/bank[0]", "cpu/tags"), ((10, 20, 30, 40),)),
        fe.Domain("gpu/SHADER", ("gpu/sh*",)),
        fe.Domain("LATE", ("dsp[1]", "io")),
    )


@pytest.mark.parametrize(
    ("kind", "line", "message"),
    [
        ("upf", "set_domain_area PE -area {0 0 1 1}", "no domain 'PE'"),
        ("upf", "set_domain_area PD -area {0 0 1 0}", "not a rectangle"),
        ("upf", "create_power_domain PD", "exists; give -update"),
        ("mmmc", "create_analysis_view -name v -delay_corner wc", "needs one -constraint_mode"),
        ("mmmc", "set_analysis_view -setup wc_fun", "did you mean 'wc_func'"),
        ("mmmc", "update_delay_corner -name wc -rc_corner cmin", "no rc corner 'cmin'"),
        ("sdc", "create_clock -name a -period 0", "-period is 0.0"),
        ("sdc", "create_clock -name a -period nan", "give a number"),
        ("sdc", "create_clock -name a -peroid 1", "did you mean '-period'"),
        ("sdc", "create_clock -name a \N{EN DASH}period 1", "typeset dash"),
        ("sdc", "set_input_delay 1 -clock clck a", "did you mean 'clk'"),
        ("sdc", "set_units -time weeks", "such as ns"),
        ("sdc", "-period 2", "end the line above"),
        ("sdc", "if {1} {", "missing close-brace"),
    ],
)
def test_mistakes_name_their_line(kind, line, message):
    start = {"upf": "create_power_domain PD\n", "mmmc": VIEWS, "sdc": CLOCK}[kind]
    with pytest.raises(InputError, match=f"^f: line {len(start.splitlines()) + 1}: .*{message}"):
        read(kind, f"{start}{line}\n".encode(), path="f")


@pytest.mark.filterwarnings("always::floorplan_env.FloorplanWarning")
def test_the_command(call, printed):
    Path("first.tcl").write_text("set twice [expr {2 * $base}]")
    Path("a.sdc").write_text("create_clock -name $::env(N) -period $twice clk\nfrobnicate")
    given = "a.sdc --env N=[b]=c --set base=400 --prelude first.tcl --time-unit ps"
    status, out, err = call(f"intent read {given} --json")
    said = json.loads(out)
    assert (status, said["clocks"]["[b]=c"]["period_ns"], said["views"]) == (0, 0.8, [])
    assert said["time_unit"] == {"ns": 0.001, "from": "user"}
    assert err.startswith("warning: a.sdc: line 2: frobnicate is not understood")
    assert "[b]=c" in call(f"intent read {given}")[1]
    assert call("intent read a.sdc")[::2] == (
        2,
        'error: a.sdc: line 1: can\'t read "::env(N)": no such element in array; give it with '
        "--env N=VALUE\n",
    )
    assert "NAME=VALUE" in call("intent read a.sdc --set base")[2]
    Path("power.tcl").write_text("create_power_domain PD -elements cpu\ncreate_power_domain B")
    assert printed("intent read power.tcl --json")["domains"] == ["PD", "B"]
    for name, text in {"views.tcl": VIEWS, "func.sdc": CLOCK, "scan.sdc": CLOCK}.items():
        Path(name).write_text(text)
    assert "wc_test" in call("intent read views.tcl")[1]
