"""Small intents to place under."""

from dataclasses import replace

import floorplan_env as fe


def constrained(**constraints):
    return fe.Intent(fe.Constraints(**constraints))


def clocked(period, transition=None, scales=(1,), **goals):
    mode = replace(fe.Mode.single(period), max_transition_ns=transition)
    corners = [fe.Corner(f"x{scale}", mode, scale) for scale in scales]
    return fe.Intent(fe.Constraints(corners), fe.Goals(**goals))


def region(name, rectangles, *macros, exclusive=False):
    return fe.Region(fe.Fence(name, rectangles, exclusive), macros)
