"""A small chip with tracks, and reading back where its macros stand."""

import re
from pathlib import Path

from support.lefdef_sample import ALL

WIDTH, HEIGHT = 8_010, 5_030  # neither is a multiple of a pitch, so each flip has its own phase
CORE = 1_035, 1_015  # its lower-left corner, on no track
ORIGIN = 70, -30
# Layer, x and y of the middle of each pin. m1 and m3 are horizontal, and m2 is vertical.
LEFT = [("m1", 20, 525 + 200 * i) for i in range(10)]
MIXED = [*LEFT, ("m3", WIDTH - 20, 575), ("m3", WIDTH - 20, 875), ("m2", 1_005, 20)]
TRACKS = {"m1": [(50, 100)], "m2": [(30, 120)], "m3": [(100, 150)]}
NAMES = {"R0": "N", "R90": "W", "R180": "S", "R270": "E", "MY": "FN", "MXR90": "FW", "MX": "FS"}


def write(
    macros=4, pins=MIXED, tracks=TRACKS, core=(40_000, 30_000), more="", layers="", status=None
):
    """`top.def` and its LEF. `status` has the words after the master of some macros, by number."""
    shapes = "".join(
        f"PIN P{i} DIRECTION INOUT ; PORT LAYER {layer} ; RECT "
        + " ".join(
            f"{(c + d - o) / 1e3}" for d in (-20, 20) for c, o in zip((x, y), ORIGIN, strict=True)
        )
        + f" ; END END P{i}\n"
        for i, (layer, x, y) in enumerate(pins)
    )
    layers = layers or "".join(
        f"LAYER m{i} TYPE ROUTING ; DIRECTION {way} ; PITCH 0.1 ; END m{i}\n"
        for i, way in enumerate(("HORIZONTAL", "VERTICAL", "HORIZONTAL"), 1)
    )
    Path("lib.lef").write_text(
        f"MANUFACTURINGGRID 0.005 ;\n{layers}"
        f"SITE core SIZE {core[0] / 1e3} BY {core[1] / 1e3} ; END core\n"
        f"MACRO RAM CLASS BLOCK ; SIZE {WIDTH / 1e3} BY {HEIGHT / 1e3} ; SYMMETRY X Y R90 ;\n"
        f"ORIGIN {ORIGIN[0] / 1e3} {ORIGIN[1] / 1e3} ;\n{shapes}"
        "PIN VDD USE POWER ; PORT LAYER m1 ; RECT 0 4.001 7.9 4.102 ; END END VDD\nEND RAM\n"
    )
    statements = "".join(
        f"TRACKS {'X' if layer == 'm2' else 'Y'} {first} DO 999 STEP {step} LAYER {layer} ;\n"
        for layer, patterns in tracks.items()
        for first, step in patterns
    )
    components = "".join(f"- r{i} RAM {(status or {}).get(i, '')} ;\n" for i in range(macros))
    nets = "".join(f"- n{i} ( r{i} P0 ) ( r{(i + 1) % macros} P1 ) ;\n" for i in range(macros))
    Path("top.def").write_text(
        "DESIGN top ; UNITS DISTANCE MICRONS 1000 ;\n"
        f"DIEAREA ( 0 0 ) ( {core[0] + 2_000} {core[1] + 2_000} ) ;\n"
        f"ROW all core {CORE[0]} {CORE[1]} N ;\n{statements}"
        f"COMPONENTS {macros} ;\n{components}END COMPONENTS\n{more}"
        f"NETS {macros} ;\n{nets}END NETS\nEND DESIGN\n"
    )


def spots(path):
    """Each macro's x, y and orientation in a DEF or a script."""
    text = Path(path).read_text()
    if path.endswith(".tcl"):
        calls = re.findall(r"{(r\d+)} -location {(\S+) (\S+)} -orientation (\w+)", text)
        return {n: (round(float(x) * 1e3), round(float(y) * 1e3), NAMES[o]) for n, x, y, o in calls}
    entries = re.findall(r"- (r\d+) RAM [^(;]*\( (\d+) (\d+) \) (\w+)", text)
    return {name: (int(x), int(y), orientation) for name, x, y, orientation in entries}


def point(spot, x, y):
    u, v = WIDTH - x, HEIGHT - y
    offsets = (x, y), (v, x), (u, v), (y, u), (u, y), (y, x), (x, v), (v, u)
    dx, dy = offsets[ALL.index(spot[2])]
    return spot[0] + dx, spot[1] + dy


def box(spot, left=0, right=0):
    """The outline, with so much more before the macro's own left and right edges."""
    (x, y), (u, v) = point(spot, -left, 0), point(spot, WIDTH + right, HEIGHT)
    return min(x, u), min(y, v), max(x, u), max(y, v)


def meet(one, other):
    return all(min(one[i + 2], other[i + 2]) > max(one[i], other[i]) for i in (0, 1))


def has_channels(found, width, core=(40_000, 30_000), walls=()):
    """Whether so much before each macro's left edge is in the core, and free."""
    for name, spot in found.items():
        channel = box(spot, left=width)
        others = [box(other) for key, other in found.items() if key != name]
        inside = all(CORE[i] <= channel[i] and channel[i + 2] <= CORE[i] + core[i] for i in (0, 1))
        if not inside or any(meet(channel, other) for other in (*others, *walls)):
            return False
    return True
