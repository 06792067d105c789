"""Which mirror images and shifts of a placement are as legal and as good as it is."""

from collections.abc import Iterable
from typing import NamedTuple

from floorplan_agents.exact.problem import Form, IntegerProblem
from floorplan_agents.exact.wiring import Pair, Sites
from floorplan_env.model.parts import Halo

Outline = tuple[Pair, Sites, Halo]


class Symmetry(NamedTuple):
    shifts: bool = False
    mirrors: tuple[bool, bool] = (False, False)  # left to right, and bottom to top
    transposes: bool = False  # as far as the macros go: the die must hold the image too


def symmetry_of(problem: IntegerProblem, macros: Iterable[int], nets: Iterable[int]) -> Symmetry:
    """The symmetry of some macros and nets, were there no obstacles."""
    nets = list(nets)
    forms = [problem.forms[i] for i in macros]
    if any(problem.wires[net].anchor for net in nets):
        return Symmetry()
    outlines = [[_outline(form, nets) for form in choices] for choices in forms]
    whole = all(
        form.extent[axis] == form.span[axis] * problem.extent_parts
        for choices in forms
        for form in choices
        for axis in (0, 1)
    )
    across, up = (
        whole
        and all(_mirrored(o, axis, problem.wiring.parts) in own for own in outlines for o in own)
        for axis in (0, 1)
    )
    transposes = whole and all(_transposed(o) in own for own in outlines for o in own)
    return Symmetry(True, (across, up), transposes)


def _outline(form: Form, nets: list[int]) -> Outline:
    return form.span, {net: form.pins[net] for net in nets if net in form.pins}, form.halo


def _mirrored(outline: Outline, axis: int, parts: int) -> Outline:
    span, pins, (left, bottom, right, top) = outline
    side = span[axis] * parts
    images = {}
    for net, ranges in pins.items():
        image = side - ranges[axis][1], side - ranges[axis][0]
        images[net] = (ranges[0], image) if axis else (image, ranges[1])
    return span, images, (left, top, right, bottom) if axis else (right, bottom, left, top)


def _transposed(outline: Outline) -> Outline:
    (width, height), pins, (left, bottom, right, top) = outline
    images = {net: (y, x) for net, (x, y) in pins.items()}
    return (height, width), images, (bottom, left, top, right)
