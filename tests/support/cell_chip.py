"""A small chip in LEF and DEF, with rows, banks of SRAMs, and cells of one to three rows."""

from pathlib import Path

import numpy as np

UNITS = 1_000
SITE, ROW = 0.2, 1.0
CORE = (2.0, 3.0)  # the rows' corner, in the file's microns
WIDTH, HEIGHT = 100, 80
BANKS, WORDS = 3, 4
RAMS = [f"mem/bank[{bank}]/word[{word}].ram" for bank in range(BANKS) for word in range(WORDS)]
CELL_SIZES = {"INV": (0.6, 1), "MUX": (1.4, 1), "FLOP": (2.0, 2), "TALL": (1.0, 3)}
LOGIC = 500
LOCAL = 8  # cells in a chain from each SRAM to the logic


def _master(name, kind, width, height, ys):
    pins = "".join(
        f"  PIN {pin} DIRECTION {way} ; PORT LAYER m1 ; RECT 0 {y} 0.1 {y + 0.1} ; END END {pin}\n"
        for pin, way, y in zip("ABZ", ("INPUT", "INPUT", "OUTPUT"), ys, strict=True)
    )
    head = f"MACRO {name}\n  CLASS {kind} ;\n  SIZE {width} BY {height} ;\n  SYMMETRY X Y ;\n"
    return f"{head}{pins}END {name}\n"


def write_chip(folder, halo="", blockages="", pll=False):
    """`chip.def` and `chip.lef`. Every SRAM gets the clause `halo`."""
    lef = f"UNITS DATABASE MICRONS {UNITS} ; END UNITS\nMANUFACTURINGGRID 0.005 ;\n"
    lef += f"SITE core CLASS CORE ; SIZE {SITE} BY {ROW} ; END core\n"
    lef += _master("RAM", "BLOCK", 10, 14, (4, 6, 9)) + _master("PLL", "BLOCK", 17, 9, (1, 4, 7))
    lef += "".join(_master(name, "CORE", *size, (0, 0.4, 0.8)) for name, size in CELL_SIZES.items())
    Path(folder, "chip.lef").write_text(lef)

    random = np.random.default_rng(0)
    masters = random.choice(list(CELL_SIZES), LOGIC, p=[0.45, 0.3, 0.2, 0.05])
    parts = [f"{name} RAM {halo}" for name in RAMS] + ["pll PLL"] * pll
    parts += [f"u{i} {master}" for i, master in enumerate(masters)]
    sinks = {}
    for i in range(1, LOGIC):
        for pin in "AB":
            driver = max(0, i - int(random.geometric(0.08)))
            sinks.setdefault(f"u{driver} Z", []).append(f"u{i} {pin}")
    for number, ram in enumerate(RAMS):
        chain = [f"b{number}_{k}" for k in range(LOCAL)]
        parts += [f"{name} INV" for name in chain]
        for driver, sink in zip([f"u{40 * number + 5}", *chain], [*chain, ram], strict=True):
            sinks.setdefault(f"{driver} Z", []).append(f"{sink} A")
        sinks[f"{ram} Z"] = [f"{name} B" for name in chain[-2:]]
    sinks["PIN in"] = ["u0 A", "u0 B", *["pll A"] * pll]
    nets = [
        f"n{i} " + " ".join(f"( {pin} )" for pin in (driver, *rest))
        for i, (driver, rest) in enumerate(sinks.items())
    ]

    def section(name, rows):
        return f"{name} {len(rows)} ;\n" + "".join(f"- {row} ;\n" for row in rows) + f"END {name}\n"

    x, y = (round(at * UNITS) for at in CORE)
    rows = "".join(
        f"ROW r{k} core {x} {y + k * UNITS} {'FS' if k % 2 else 'N'} "
        f"DO {round(WIDTH / SITE)} BY 1 STEP {round(SITE * UNITS)} 0 ;\n"
        for k in range(HEIGHT)
    )
    port = f"in + NET n{len(nets) - 1} + DIRECTION INPUT + LAYER m1 ( 0 0 ) ( 100 100 )"
    Path(folder, "chip.def").write_text(
        f"DESIGN chip ;\nUNITS DISTANCE MICRONS {UNITS} ;\n"
        f"DIEAREA ( 0 0 ) ( {WIDTH * UNITS + 2 * x} {HEIGHT * UNITS + 2 * y} ) ;\n{rows}"
        + section("COMPONENTS", parts)
        + section("PINS", [f"{port} + PLACED ( 0 {HEIGHT * UNITS // 2} ) N"])
        + (section("BLOCKAGES", [blockages]) if blockages else "")
        + section("NETS", nets)
        + "END DESIGN\n"
    )
    return Path(folder, "chip.def")


def on_a_grid(design, x=40.0, y=10.0, spacing=(12.0, 16.0)):
    """The SRAMs, a bank in each row."""
    import floorplan_env as fe

    corners = [(x + spacing[0] * (i % WORDS), y + spacing[1] * (i // WORDS)) for i in range(12)]
    macros = {name: fe.Position(*at) for name, at in zip(RAMS, corners, strict=True)}
    return fe.place_clusters(fe.Placement(design, macros))
