"""Placements from and to `.plc` files."""

import math
from pathlib import Path

import numpy as np

from floorplan_env.errors import InputError
from floorplan_env.files import read_text
from floorplan_env.formats.cells import clusters_around
from floorplan_env.formats.ct.header import Header
from floorplan_env.formats.ct.netlist import Notes
from floorplan_env.formats.ct.plc import read_spots
from floorplan_env.model.design import Design, source_of
from floorplan_env.model.placement import Placement


def read_placement(path: Path, design: Design) -> Placement:
    source = source_of(design)
    if source is None or not isinstance(notes := source.notes, Notes):
        raise InputError(f"{path}: goes with a .pb.txt netlist; load the design from that")
    text, header = read_text(path), Header()
    header.read(path, text)
    spots = read_spots(path, text, notes.names | notes.cells, source.files[0].name) or notes.spots
    x, y = design.origin
    spots = {i: at._replace(x=at.x - x, y=at.y - y) for i, at in spots.items()}
    named = {notes.names[i]: at for i, at in spots.items() if i in notes.names}
    centres = np.full((len(notes.cells), 2), math.nan)
    macros = {
        m.name: named[m.name].corner(m.width, m.height, m.orientations[0])
        for m in design.macros
        if m.name in named
    }
    clusters = {
        c.name: named[c.name].corner(c.width, c.height) for c in design.clusters if c.name in named
    }
    return Placement(design, macros, clusters_around(design, centres, notes.cell_areas) | clusters)
