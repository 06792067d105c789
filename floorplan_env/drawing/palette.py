"""Colours. Red means a violation and nothing else; no two others differ only in red and green."""

from typing import NamedTuple

from floorplan_env.drawing.shapes import Colour


class Style(NamedTuple):
    fill: Colour
    edge: Colour
    label: Colour


PAPER = Colour(255, 255, 255)
INK = Colour(24, 34, 52)
MUTED = Colour(94, 106, 124)
ACCENT = Colour(0, 98, 168)
DIE = Colour(243, 246, 250)
GRID = Colour(226, 231, 239)
NET = Colour(40, 46, 120)
RED = Colour(214, 32, 40)
PATH = Colour(244, 160, 20)
WORST_PATH = Colour(204, 98, 0)

MACRO = Style(Colour(168, 210, 242), Colour(38, 112, 176), INK)
NEWEST = Style(Colour(98, 174, 234), Colour(14, 84, 148), INK)
ACTIVE = Style(Colour(252, 204, 120), Colour(168, 92, 0), INK)  # next to place, or just moved
CHOSEN = Style(Colour(254, 238, 204), Colour(206, 146, 60), INK)  # the part that an option works on
SOFT = Style(Colour(178, 230, 224), Colour(26, 134, 140), INK)
UNGROUPED = Style(Colour(232, 235, 240), MUTED, INK)  # where colours show FloorSet's groups
FIXED = Style(Colour(88, 102, 126), Colour(34, 44, 64), PAPER)
WAITING = Style(Colour(220, 235, 249), Colour(122, 164, 204), MUTED)
CLUSTER = Style(Colour(244, 208, 48, 110), Colour(176, 150, 16, 190), INK)
CELL = Style(Colour(222, 184, 40), Colour(176, 150, 16), INK)
BLOCKAGE = Style(Colour(218, 221, 226), Colour(136, 143, 155), INK)
HALO = Style(Colour(212, 228, 243), Colour(150, 182, 212), INK)
FENCE = Style(Colour(233, 226, 248), Colour(112, 66, 190), Colour(84, 44, 156))
DOMAIN = Style(Colour(249, 230, 247), Colour(168, 52, 160), Colour(132, 30, 126))
CONSTRAINT = Style(Colour(240, 226, 208), Colour(126, 78, 34), Colour(98, 56, 18))
OFFENDER = Style(Colour(252, 200, 198), RED, INK)

HEAT = ((255, 254, 232), (206, 236, 176), (92, 194, 190), (38, 112, 182), (48, 26, 112))

TIMING_COLOURS = (PATH, WORST_PATH, *DOMAIN[:2])
STYLES = (MACRO, NEWEST, SOFT, FIXED, WAITING, CLUSTER, BLOCKAGE, HALO, FENCE, OFFENDER)
COLOURS = (PAPER, INK, MUTED, ACCENT, DIE, GRID, NET, *(c for style in STYLES for c in style[:2]))
