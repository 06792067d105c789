"""Files that misbehave, and what a file may see of the machine."""

import gzip
import lzma
import os
import sys
from pathlib import Path

import pytest

from floorplan_env.errors import InputError, MissingExtraError
from planner_wrapper.readers import folders, read, sandbox

CLOCK = "create_clock -period 2 clk\n"


def periods(text, path="project/flow/sdc/top.sdc", **given):
    reading = read("sdc", text.encode(), path=path, **given)
    return [clock.period_ns for clock in reading.modes[0].mode.clocks]


def write(name, text=CLOCK):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name).resolve()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("while 1 {catch {while 1 {}}}", "takes too long"),
        ("lrepeat 400000000 a", "512 MiB of memory"),
        ("proc f {} {f}; f", "too many nested"),
        pytest.param("[" * 200_000 + "list" + "]" * 200_000, "nest", id="brackets"),
        ("while 1 {puts [string repeat x 9999]}", "too much text"),
        ("while 1 {set_dont_use [string repeat x 999999]}", "too much text"),
        ("catch {exec touch made}", "exec is not allowed"),
        ("open made w", "open is not allowed"),
        ("file mkdir made", "mkdir is not allowed"),
        ("socket", "socket is not allowed"),
        ("interp create", "interp is not allowed"),
        ("after 100000", "after is not allowed"),
        ("exit 1", "gives up"),
    ],
)
def test_refusals_name_the_line(folder, line, message):
    with pytest.raises(InputError, match=f"^top.sdc: line 3: .*{message}"):
        periods(f"# first\n{CLOCK}{line}\n{CLOCK}", "top.sdc")
    assert list(folder.iterdir()) == []


def test_a_loop_of_constraints_is_refused(monkeypatch):
    monkeypatch.setattr(sandbox, "SECONDS", 0.2)
    with pytest.raises(InputError, match="line 1: takes too long"):
        periods("while 1 {set_input_delay 1 a}")


def test_size_is_limited(folder, monkeypatch):
    monkeypatch.setattr(folders, "MAX_BYTES", 1_000)
    Path("big.sdc.gz").write_bytes(gzip.compress(b"#" * 1_001))
    for text in ("#" * 1_001, "source big.sdc.gz"):
        with pytest.raises(InputError, match=r"^top\.sdc: .*the limit"):
            periods(text, "top.sdc")


def test_a_sourced_file_may_be_compressed(folder):
    packed = lzma.compress(b"create_clock -period 2 clk")
    Path("whole.sdc.xz").write_bytes(packed)
    Path("cut.sdc.xz").write_bytes(packed[:40])
    assert periods("source whole.sdc.xz", "top.sdc") == periods("create_clock -period 2 clk")
    with pytest.raises(InputError, match="not a whole xz file"):
        periods("source cut.sdc.xz", "top.sdc")


def test_sourcing_as_flows_do(folder):
    write("project/common/a.tcl", "source [file join [file dirname [info script]] b.tcl]")
    write("project/common/b.tcl", "set local [expr {$local * 2}]\nreturn\nerror never")
    write("platform/c.sdc", "create_clock -period $period clk")
    text = """proc load_it {} {set local 3; source -echo ../../common/a.tcl; return $local}
        set period [load_it]
        if {[file exists none.tcl] || ![catch {source none.tcl}]} {error found}
        if {[info commands create_clock] eq ""} {error absent}
        foreach name [glob $::env(PLATFORM)/*.sdc] {source $name}
        exit
        error never"""
    assert periods(text, env={"PLATFORM": "platform"}) == [6]


def test_an_error_in_a_sourced_file_names_that_file(folder):
    write("inner.tcl", "\nset a $b")
    write("self.tcl", "source self.tcl")
    with pytest.raises(InputError, match=r"^inner\.tcl: line 2: .*--set b=VALUE"):
        periods("source inner.tcl", "top.sdc")
    with pytest.raises(InputError, match=r"^self\.tcl: line 1: .*sources itself"):
        periods("source self.tcl", "top.sdc")
    with pytest.raises(InputError, match=r"^top\.sdc: line 1: cannot read 'none\.tcl'"):
        periods("source none.tcl", "top.sdc")


def test_what_may_not_be_sourced(folder, monkeypatch):
    outside, notes = write("elsewhere/a.sdc"), write("project/flow/sdc/notes.txt")
    notes.with_name("link.sdc").symlink_to(outside)
    os.mkfifo(notes.with_name("pipe.sdc"))
    for name, message in {
        outside: "outside the folders",
        "../../../elsewhere/a.sdc": "outside the folders",
        "link.sdc": "outside the folders",
        "notes.txt": "does not end in",
        "pipe.sdc": "not a plain file",
    }.items():
        with pytest.raises(InputError, match=f"line 1: .*{message}"):
            periods(f"catch {{source {name}}}", variables={"separator": "/", "empty": ""})
    unseen = f"if {{[file exists {outside}] || [glob {outside.parent}/*] ne {{}}}} {{error seen}}"
    assert periods(unseen) == []
    assert periods("source $notes", variables={"notes": notes}) == [2]
    with pytest.raises(InputError, match="outside the folders"):
        periods("source elsewhere/a.sdc", None)
    monkeypatch.setenv("HOME", str(folder))
    with pytest.raises(InputError, match="outside the folders"):
        periods("source ../elsewhere/a.sdc", "project/top.sdc")


def test_only_given_values_are_seen_and_they_stay_text(monkeypatch):
    monkeypatch.setenv("SECRET", "1")
    value = '[error no];$x"{'
    text = """if {[array names ::env] ne "A" || $::env(A) ne $b} {error differ}
        create_clock -name c -period [string length $b]"""
    assert periods(text, env={"A": value}, variables={"b": value}) == [len(value)]


def test_a_python_without_tkinter_is_told_the_remedy(folder, monkeypatch):
    hidden = "import runpy, sys; sys.modules['_tkinter'] = None; "
    hidden += "runpy.run_path(sys.argv[-1], run_name='__main__')"
    python = write("python", f'#!/bin/sh\nexec "{sys.executable}" -c "{hidden}" "$@"')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    with pytest.raises(MissingExtraError, match="apt install python3-tk"):
        periods(CLOCK)
