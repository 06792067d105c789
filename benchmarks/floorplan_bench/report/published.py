"""Figures that others have published on a suite's designs. They are never ranked."""

from typing import NamedTuple


class Published(NamedTuple):
    name: str
    source: str
    variant: str
    values: dict[str, float]  # by design, in the suite's objective

    @property
    def credit(self) -> str:
        return f"Source: {self.source}. Variant: {self.variant}."


PUBLISHED = {
    "gsrc-v1": [
        Published(
            "NTHU course, best",
            "the best of a published table of results in a course at National Tsing Hua "
            "University; its runs took 386, 710 and 927 s on another machine",
            "hard blocks with the course pads, at 15% dead space; the course rounds centres down "
            "to whole numbers",
            {"gsrc:n100-course": 194_369, "gsrc:n200-course": 354_107, "gsrc:n300-course": 491_069},
        )
    ],
    "mcnc-v1": [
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
    "proxy-v1": [
        Published(
            "Supplied placement",
            "legalized.plc in the repository TILOS-AI-Institute/MacroPlacement, commit 20eddb6",
            "Ariane in NanGate45, with 133 macros and 782 clusters, on 24 x 21 bins",
            {"ct:ariane133": 0.6859},
        )
    ],
}
