"""The sample LEF and DEF, and variants of them."""

import re
from pathlib import Path

import pytest

import floorplan_env as fe
from support.paths import ROOT

SAMPLE = ROOT / "tests" / "samples" / "lefdef"
FILES = ("soc.def", "parts.lef", "tech.lef")
RAM0, RAM1 = r"cpu/ram\[0\]", r"cpu/ram\[1\]"
ALL = ("N", "W", "S", "E", "FN", "FW", "FS", "FE")
FLIPS = ("N", "S", "FN", "FS")
TAPS_AWAY = pytest.mark.filterwarnings("ignore:.*tap, end-cap and filler")


def write_sample(*edits, saved=lambda text: text):
    """Copy the sample to the working folder. Each pair of `edits` is a text and its substitute."""
    texts = {name: (SAMPLE / name).read_text() for name in FILES}
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        name = next(name for name in FILES if old in texts[name])
        texts[name] = texts[name].replace(old, new, 1)
    for name, text in texts.items():
        Path(name).write_bytes(saved(text).encode())


def soc(*edits, **options):
    write_sample(*edits)
    return fe.load_design("soc.def", **{"clusters": 3} | options)


def named(parts):
    return {part.name: part for part in parts}


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "lower": str.lower,
    "comments": lambda text: text.replace("\n", ' # a "remark ; é\n\n'),
    "tight": lambda text: text.replace(" ;", ";").replace("( ", "(").replace(" )", ")"),
    "one line": lambda text: re.sub("#.*", "", text).replace("\n", " "),
    "word a line": lambda text: re.sub("#.*", "", text).replace(" ", "\n"),
}
