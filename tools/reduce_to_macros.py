"""Write the two designs on which other projects were measured: `reduce_to_macros.py FOLDER`.

Each is a design of the catalogue, reduced to its hard macros and the nets between them.
"""

import sys
from dataclasses import replace
from pathlib import Path

import floorplan_env as fe

HASHES = {
    "ibm01-macros": "9361cdea7f4ac3a56b3d15735bb6ecb29ed538be128909cb02e3e2ab0ab6d186",
    "ariane133-macros": "626ee65db30787133ad005a8dce4f7c2f69e30e3b0c82e3de474124f9d40c653",
}


def reduce_to_macros(name: str, source: fe.Design) -> fe.Design:
    """The hard macros in orientation `N`, on a square die, with the nets on two or more of them."""
    macros = [replace(m, orientations=("N",)) for m in source.macros if m.soft_area is None]
    names = {macro.name for macro in macros}
    pin_lists = ([pin for pin in net.pins if pin.node in names] for net in source.nets)
    nets = [fe.Net(pins) for pins in pin_lists if len({pin.node for pin in pins}) > 1]
    side = max(source.die.width, source.die.height)
    return fe.Design(name, fe.Die(side, side), macros=macros, nets=nets)


def main(folder: Path) -> None:
    sources = {
        "ibm01-macros": fe.load_design("ibm:ibm01"),
        "ariane133-macros": fe.load_design("ct:ariane133", view="macros"),
    }
    for name, source in sources.items():
        design = reduce_to_macros(name, source)
        if design.hash != HASHES[name]:
            sys.exit(f"{name}: differs from the measured design; check the catalogue's files")
        fe.save_design(design, folder / f"{name}.json")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
