"""Where outlines and pins lie."""

from collections.abc import Callable
from typing import NamedTuple

from floorplan_env.model.parts import Cluster, Macro, Net, Pin, Position
from floorplan_env.model.placement import Placement

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, bottom, right, top

TURNS: dict[str, Callable[[float, float], Point]] = {
    "N": lambda a, b: (a, b),
    "W": lambda a, b: (-b, a),
    "S": lambda a, b: (-a, -b),
    "E": lambda a, b: (b, -a),
    "FN": lambda a, b: (-a, b),
    "FW": lambda a, b: (b, a),
    "FS": lambda a, b: (a, -b),
    "FE": lambda a, b: (-b, -a),
}


class Body(NamedTuple):
    box: Box
    shape: Point  # width and height in orientation N
    orientation: str

    def point(self, dx: float, dy: float) -> Point:
        """At an offset from the centre in orientation N."""
        left, bottom, right, top = self.box
        x, y = TURNS[self.orientation](dx, dy) if dx or dy else (0, 0)
        return (left + right) / 2 + x, (bottom + top) / 2 + y

    def pin(self, pin: Pin) -> Point:
        if pin.relative:
            return self.point(pin.dx * self.shape[0], pin.dy * self.shape[1])
        return self.point(pin.dx, pin.dy)

    def padded(self, halo: Box) -> Box:
        width, height = self.shape
        low = self.point(-width / 2 - halo[0], -height / 2 - halo[1])
        high = self.point(width / 2 + halo[2], height / 2 + halo[3])
        (left, right), (bottom, top) = (sorted(pair) for pair in zip(low, high, strict=True))
        return left, bottom, right, top


def body_of(node: Macro | Cluster, at: Position) -> Body:
    shape = at.width or node.width, at.height or node.height
    width, height = map(abs, TURNS[at.orientation](*shape))
    return Body((at.x, at.y, at.x + width, at.y + height), shape, at.orientation)


def bodies_of(placement: Placement) -> dict[str, Body]:
    """Of the terminals, and of each macro and cluster that stands somewhere."""
    design = placement.design
    bodies = {t.name: Body((t.x, t.y, t.x, t.y), (0, 0), "N") for t in design.terminals}
    for macro in design.macros:
        if at := placement.macros.get(macro.name, macro.fixed):
            bodies[macro.name] = body_of(macro, at)
    for cluster in design.clusters:
        if at := placement.clusters.get(cluster.name):
            bodies[cluster.name] = body_of(cluster, at)
    return bodies


def points_of(net: Net, bodies: dict[str, Body]) -> list[Point]:
    return [bodies[pin.node].pin(pin) for pin in net.pins if pin.node in bodies]


def wirelength(nets: tuple[Net, ...], bodies: dict[str, Body]) -> float:
    return sum(
        net.weight * (max(axis) - min(axis))
        for net in nets
        for axis in zip(*points_of(net, bodies), strict=True)
    )


def overlap(a: Box, b: Box, gap: float) -> bool:
    return min(a[2], b[2]) - max(a[0], b[0]) > gap and min(a[3], b[3]) - max(a[1], b[1]) > gap
