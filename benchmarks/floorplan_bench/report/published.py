"""Figures that others have published on a suite's designs. They are never regraded or ranked."""

from collections.abc import Iterator
from typing import NamedTuple


class Published(NamedTuple):
    """One row of them. It may state figures by design, an overall figure, or both."""

    name: str
    source: str
    protocol: str
    values: dict[str, float]  # by design, in the suite's objective
    overall: float | None = None  # as the suite's `Overall` is worked out

    @property
    def credit(self) -> str:
        return f"Source: {self.source}. Protocol: {self.protocol}."


_ISPD_DESIGNS = ("adaptec1", "adaptec2", "adaptec3", "adaptec4", "bigblue1", "bigblue3")
_ISPD_UNIT = 100_000
_LINKPLACE = "MaskPlace's reduction on a grid of {}; the mean of five runs, each of 1,000 episodes"
_QUOTED = (
    "as the source quotes it from an earlier paper, whose grid, die and orientations may differ; "
    "in brackets is the budget that it lists"
)
# Macro HPWL in that unit, by protocol and method.
_ISPD_ROWS = {
    _LINKPLACE.format("224, as here"): {
        "LinkPlace-C (224)": (5.94, 35.95, 52.74, 46.70, 2.27, 35.33),
        "LinkPlace-M (224)": (6.02, 31.45, 54.37, 48.22, 2.25, 46.22),
    },
    _LINKPLACE.format("448"): {
        "LinkPlace-C (448)": (5.72, 32.02, 51.13, 43.74, 2.13, 31.25),
        "LinkPlace-M (448)": (5.77, 28.66, 52.61, 45.54, 2.12, 32.37),
    },
    _QUOTED: {
        "EA-Rotation (2k)": (5.04, 49.72, 57.20, 56.99, 2.12, 55.43),
        "EGPlace (1k)": (5.85, 37.39, 61.09, 55.54, 2.24, 50.89),
        "Diffusion": (9.19, 31.0, 54.4, 54.5, 2.64, 35.9),
        "EfficientPlace (1k)": (5.94, 46.79, 56.35, 58.47, 2.14, 58.38),
        "WireMask-EA (1k)": (6.15, 64.38, 58.18, 59.52, 2.15, 59.85),
        "ChiPFormer (2k)": (6.62, 67.10, 76.70, 68.80, 2.95, 72.92),
        "MaskPlace (3k)": (7.62, 75.16, 100.24, 87.99, 3.04, 90.04),
    },
}


def _on_ispd() -> Iterator[Published]:
    source = "the README of the repository Yu-Wencheng/LinkPlace-release, commit e0d7a52"
    for protocol, rows in _ISPD_ROWS.items():
        for name, figures in rows.items():
            pairs = zip(_ISPD_DESIGNS, figures, strict=True)
            values = {
                f"maskplace:{design}": round(_ISPD_UNIT * value, 0) for design, value in pairs
            }
            yield Published(name, source, protocol, values)


# By the suite's name, so they are shown on all of its versions.
PUBLISHED = {
    "gsrc": [
        Published(
            "NTHU course, best",
            "the best of a published table of results in a course at National Tsing Hua "
            "University; its runs took 386, 710 and 927 s on another machine",
            "hard blocks with the course pads, at 15% dead space; the course rounds centres down "
            "to whole numbers",
            {"gsrc:n100-course": 194_369, "gsrc:n200-course": 354_107, "gsrc:n300-course": 491_069},
        )
    ],
    "mcnc": [
        Published(
            "Sequence pair",
            "output_pa2 in the repository mirkat1206/Sequence-Pair-Floorplanner, commit 36012ae",
            "the course outlines and nets; its cost is half area and half HPWL",
            {
                "mcnc:apte-course": 997_334,
                "mcnc:xerox-course": 686_979,
                "mcnc:hp-course": 314_478,
                "mcnc:ami33-course": 124_551.5,
                "mcnc:ami49-course": 1_892_576,
            },
        )
    ],
    "maskplace": list(_on_ispd()),
    "floorset": [
        Published(
            "Best beta entry",
            "an entrant's copy of the contest's table, in the repository "
            "TheNordra/iccad2026contest_floorset, commit c3de419",
            "the contest's 100 hidden cases, and not these 81, without the time factor; 111 s in "
            "all, on another machine",
            {},
            1.0845,
        ),
        Published(
            "Intel's layouts",
            "the labels in the repository IntelLabs/FloorSet, commit a01137f",
            "these 81 cases; they are the reference, so they pay only for soft rules",
            {},
            1.1067,
        ),
    ],
    "proxy": [
        Published(
            "Supplied placement",
            "legalized.plc in the repository TILOS-AI-Institute/MacroPlacement, commit 20eddb6",
            "Ariane in NanGate45, with 133 macros and 782 clusters, on 24 x 21 bins",
            {"ct:ariane133": 0.6859},
        )
    ],
}
