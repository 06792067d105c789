"""Draws the die with its macros, nets and heat map, and the ghost of the current macro."""

from collections import Counter
from collections.abc import Collection, Iterator, Set
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import pygame
from numpy.typing import NDArray

from floorplan_env.drawing import constraints, marks, palette
from floorplan_env.drawing.heat import LEVELS, SHADES
from floorplan_env.drawing.layout import Layout
from floorplan_env.drawing.lettering import label
from floorplan_env.drawing.palette import Style
from floorplan_env.drawing.scene import FEW_MACROS
from floorplan_env.drawing.shapes import Box, Colour, Rect, Region, Shape
from floorplan_env.drawing.status import overlap_regions, waiting
from floorplan_env.game.exact import RefineGame
from floorplan_env.game.game import BaseGame, Game
from floorplan_env.grader import grade
from floorplan_env.model.design import Design, node_names, pin_table
from floorplan_env.model.geometry import (
    Floats,
    Geometry,
    blockage_corners,
    geometry,
    oriented_offsets,
    pin_offsets,
    pin_positions,
)
from floorplan_env.model.orientation import CODES
from floorplan_env.model.parts import Macro
from floorplan_env.model.placement import Placement
from floorplan_env.play import pen
from floorplan_env.play.aiming import Outline, Preview
from floorplan_env.play.camera import Camera

MOST_LINES = 1_500
MOST_GHOST_LINES = 120

BACKGROUND = Colour(226, 231, 239)
DIE_FILL = Colour(251, 252, 254)
BOUNDING_BOX_FILL = Colour(236, 242, 250)
SMALLEST_MARKED = 22  # pixels; a smaller macro does not show its orientation
LABEL_STEP = 1.15  # the ratio between the sizes that labels are fitted to
SMOOTH_PIXELS = 25_000  # of wire, up to which a moving picture still has it antialiased

# From the shortest wires to the longest, pale enough that the ghost stands out on every one.
HEAT = np.array([shade[:3] for shade in SHADES[: LEVELS * 5 // 8][::-1]], np.uint8)

FEW_GHOST_LINES = 24  # up to so many, they are drawn thick


class NetLines:
    """The nets of one position of a game. `current` is the node that is to be placed, or -1."""

    def __init__(self, design: Design, nodes: Geometry, current: int) -> None:
        pins = pin_table(design)
        points = pin_positions(design, nodes)
        # A sample of whole nets, the same at every move, so that no line comes and goes.
        sample = marks.even_sample(pins.net, MOST_LINES)
        shown, centres = marks.net_stars(design, nodes, points, sample)
        self.stars = _thinned(np.stack([points[shown], centres], axis=1), 2 * MOST_LINES)

        ghost_pins = np.flatnonzero(pins.node == current)
        ghost_pin_of_net = np.full(len(design.nets), -1)
        ghost_pin_of_net[pins.net[ghost_pins]] = ghost_pins
        is_wired = (ghost_pin_of_net[pins.net] >= 0) & (pins.node != current)
        self.neighbours = set(pins.node[is_wired].tolist())
        # The ghost's lines run from its own pins, at `offsets`, to placed pins, at `anchors`.
        far_pins = _thinned(np.flatnonzero(is_wired & nodes.placed[pins.node]), MOST_GHOST_LINES)
        self.anchors = points[far_pins]
        self.offsets = pin_offsets(design, nodes)[ghost_pin_of_net[pins.net[far_pins]]]
        self.pins_are_centred = not pins.offset.any()  # so every line ends at a macro's name


def _thinned(rows: NDArray[Any], most: int) -> NDArray[Any]:
    return rows[:: len(rows) // most + 1]


class BoardView:
    """Draws one position of a game. What does not depend on the camera is computed once."""

    def __init__(self, game: BaseGame[Any], selected: Collection[str] = ()) -> None:
        self._game = game
        design = game.design
        placement = game.placement
        nodes = geometry(placement)
        self._nodes = nodes
        self._names = node_names(design)
        current = self._names.index(game.current.name) if game.current else -1
        self.wiring = NetLines(design, nodes, current)
        self.wired = {self._names[node] for node in self.wiring.neighbours}
        offenders: frozenset[str] = frozenset()
        if game.parts.violations:
            offenders = grade(design, placement).offenders.difference(waiting(placement))
        die = np.array([0.0, 0.0, design.die.width, design.die.height])
        self._overlaps = overlap_regions(design, nodes, offenders, die)
        self._macros = np.flatnonzero(nodes.placed[: len(design.macros)])
        self._macros = self._macros[np.argsort(-nodes.shape[self._macros].prod(axis=1))]
        self._styles = [_style_of(macro, offenders, self.wired) for macro in design.macros]
        lifted = game.outcomes[-1].lifted if isinstance(game, RefineGame) and game.played else {}
        self._lifted = np.flatnonzero([macro.name in lifted for macro in design.macros])
        self._earlier = geometry(Placement(design, lifted)) if lifted else nodes
        held = [game.current.name] if game.current else []
        marked = (lifted, palette.ACTIVE), (selected, palette.FENCE), (held, palette.WAITING)
        for names, style in marked:
            for name in set(names) - offenders:
                self._styles[self._names.index(name)] = style
        self._counts_area = game.objective == "score"
        moved = [i for i in self._macros.tolist() if not design.macros[i].fixed]
        self._extent: Floats = nodes.high[moved].max(axis=0, initial=0.0)
        self._haloed = any(any(macro.halo) for macro in design.macros)
        self._blockages = blockage_corners(design)
        self._heat: dict[int, pygame.Surface] = {}

    def macro_at(self, point: Floats) -> str | None:
        low = self._nodes.low[self._macros]
        high = self._nodes.high[self._macros]
        under = self._macros[((low <= point) & (point < high)).all(axis=1)]
        return self._names[under[-1]] if len(under) else None

    def draw(
        self,
        surface: pygame.Surface,
        camera: Camera,
        unit: float,
        *,
        heat: int | None,
        nets: bool,
        moving: bool,
    ) -> None:
        """`heat` is the index of the orientation whose hints to show, or None for no heat map."""
        design = self._game.design
        nodes = self._nodes
        layout = camera.layout(unit)
        die = layout.rect((0, 0), (design.die.width, design.die.height))
        surface.fill(BACKGROUND)
        pen.paint(surface, [Box(die.grown(2), DIE_FILL, palette.MUTED, 2)])
        if self._counts_area and self._extent.any():
            pen.paint(surface, [Box(layout.rect((0, 0), self._extent), BOUNDING_BOX_FILL)])
        pen.paint(surface, marks.fence_fills(design, layout))
        pen.paint(surface, constraints.fills(design, nodes, layout))
        if isinstance(self._game, Game):
            _draw_grid(surface, self._game, camera, pen.pixel_rect(die), unit)
            if heat is not None:
                self._draw_heat(surface, self._game, camera, heat)
        pen.paint(surface, self._under_macros(layout))
        labels = self._draw_macros(surface, layout)
        overlaps = layout.rects(self._overlaps[:, :2], self._overlaps[:, 2:])
        pen.paint(surface, [Region(overlaps, palette.RED._replace(alpha=170))])
        if nets:
            self._draw_nets(surface, camera, moving)
        first = len(design.macros) + len(design.clusters)
        radius = (6 if len(design.terminals) <= 50 else 3.5) * unit
        points = nodes.low[first:][~layout.beyond(nodes.low[first:], nodes.high[first:])]
        pixels = camera.pixels(points)
        _, distinct = np.unique((pixels / radius).round() @ (1, 1e5), return_index=True)
        pen.paint(surface, (marks.diamond(x, y, radius) for x, y in pixels[distinct].tolist()))
        surface.fblits(labels)
        pen.paint(surface, marks.moved_from(self._earlier, nodes, self._lifted, layout))
        pen.paint(surface, marks.fence_lines(design, layout))
        pen.paint(surface, constraints.lines(design, nodes, layout))

    def draw_ghost(
        self, surface: pygame.Surface, preview: Preview, camera: Camera, unit: float
    ) -> None:
        """Where macros would land: green if they fit, and red if they do not."""
        layout = camera.layout(unit)
        if wanted := preview.wanted:
            frame = layout.rect(wanted.low, wanted.high)
            pen.paint(surface, [Box(frame, None, palette.MUTED, unit)])
        for outline in preview.landed:
            self._draw_outline(surface, outline, preview.fits, camera, unit)

    def _draw_outline(
        self, surface: pygame.Surface, outline: Outline, fits: bool, camera: Camera, unit: float
    ) -> None:
        layout = camera.layout(unit)
        colour = pen.GREEN if fits else palette.RED
        name, low, high, orientation = outline
        code = CODES[orientation]
        rect = layout.rect(low, high)
        side = min(rect.width, rect.height)

        if self._counts_area:
            scored_area = layout.rect((0, 0), np.fmax(high, self._extent))
            pen.paint(surface, [Box(scored_area, None, palette.HALO.edge, unit)])
        pen.paint(surface, [Box(rect, colour._replace(alpha=125), colour, 2 * unit)])
        if side >= 14:
            pen.paint(surface, [marks.wedge(rect.grown(-1), code, colour, 0.8 * unit)])
        if not fits:
            left, bottom = low
            right, top = high
            cross = np.array([[low, high], [(left, top), (right, bottom)]])
            pen.draw_lines(surface, camera.visible_lines(cross), colour)

        anchors = self.wiring.anchors
        pins = (low + high) / 2 + oriented_offsets(self.wiring.offsets, np.full(len(anchors), code))
        lines = np.stack([pins, anchors], axis=1)
        if self.wiring.pins_are_centred:  # stop short of the names
            lengths = np.hypot(*(anchors - pins).T).clip(1e-12)[:, None]
            clearance = min(12 * unit, 0.4 * side) / camera.scale
            lines += np.fmin(clearance / lengths, 0.5)[:, None] * (lines[:, ::-1] - lines)
        _draw_ghost_lines(surface, lines, camera, unit)
        if text := label(name, rect, palette.MACRO, 20 * unit):
            pen.paint(surface, [text._replace(halo=None, bold=True)])

    def _draw_heat(self, surface: pygame.Surface, game: Game, camera: Camera, turn: int) -> None:
        """A cell's colour lies where the macro's centre would, and so under the mouse."""
        if turn not in self._heat:
            self._heat[turn] = _heat_map(game, turn)
        cells = self._heat[turn]
        step = camera.cell * camera.scale
        first = game.size(turn) / 2 - camera.cell / 2
        corner = camera.pixels(first + np.array([0, cells.height * camera.cell]))
        start = np.floor(-corner / step).clip(0, cells.size)
        stop = np.ceil((camera.size - corner) / step).clip(0, cells.size)
        if (stop > start).all():
            seen = cells.subsurface(*start, *(stop - start))
            place = pen.pixel_rect(Rect(*(corner + start * step), *(corner + stop * step)))
            surface.blit(pygame.transform.scale(seen, place.size), place)

    def _under_macros(self, layout: Layout) -> Iterator[Shape]:
        design = self._game.design
        nodes = self._nodes
        if self._haloed:
            yield from marks.halos(design, nodes, layout)
        for rect in layout.visible_rects(*self._blockages):
            yield from marks.hatched(rect, layout.unit)
        clusters = np.arange(len(design.clusters)) + len(design.macros)
        clusters = clusters[nodes.placed[clusters]]
        fill = palette.CLUSTER.fill._replace(alpha=60)
        for rect in layout.visible_rects(nodes.low[clusters], nodes.high[clusters]):
            yield Box(rect, fill)

    def _draw_macros(
        self, surface: pygame.Surface, layout: Layout
    ) -> list[tuple[pygame.Surface, tuple[int, int]]]:
        """Draw the macros, and return their labels, which are drawn after the nets."""
        nodes = self._nodes
        unit = layout.unit
        seen = self._macros[~layout.beyond(nodes.low[self._macros], nodes.high[self._macros])]
        rects = layout.rects(nodes.low[seen], nodes.high[seen]).round().astype(int)
        # Labels are fitted to sizes in steps, so that zooming reuses most of them.
        sizes = (rects[:, 2:] - rects[:, :2]).clip(1)
        rooms = (LABEL_STEP ** (np.log(sizes) // np.log(LABEL_STEP))).astype(int)
        largest = round((20 if len(self._styles) <= FEW_MACROS else 14) * unit)
        line = max(1, round(unit))
        labels = []
        for i, sides, room in zip(seen.tolist(), rects.tolist(), rooms.tolist(), strict=True):
            left, top, right, bottom = sides
            width = right - left
            height = bottom - top
            style = self._styles[i]
            pygame.draw.rect(surface, style.fill, (left, top, width, height))
            pygame.draw.rect(surface, style.edge, (left, top, width, height), line)
            if min(width, height) >= SMALLEST_MARKED:
                colour = palette.MACRO.fill if style is palette.FIXED else style.edge
                inner = Rect(left, top, right - 1, bottom - 1)
                mark = marks.wedge(inner, nodes.orientation.item(i), colour, 0.8 * unit)
                pygame.draw.polygon(surface, colour, mark.points)
            if found := _label(self._names[i], *room, style, largest):
                text, image = found
                at = (left + right - image.width) // 2, (top + bottom - image.height) // 2
                labels.append((text, image, at))
        uses = Counter(text for text, _, _ in labels)
        return [(image, at) for text, image, at in labels if uses[text] == 1]

    def _draw_nets(self, surface: pygame.Surface, camera: Camera, moving: bool) -> None:
        """Draw the nets, more faintly the more of the board they cover."""
        lines = camera.visible_lines(self.wiring.stars)
        length = float(np.hypot(*(lines[:, 0] - lines[:, 1]).T).sum())
        if not length:
            return
        cover = length / (surface.width * surface.height)
        opacity = np.clip(0.06 / cover**0.6, 0.1, 0.6)
        layer = _layer(surface.size)
        layer.fill(palette.NET._replace(alpha=0))
        colour = palette.NET._replace(alpha=round(255 * opacity))
        pen.draw_lines(layer, lines, colour, smooth=not moving or length < SMOOTH_PIXELS)
        surface.blit(layer)


def _draw_grid(
    surface: pygame.Surface, game: Game, camera: Camera, die: pygame.Rect, unit: float
) -> None:
    if camera.cell * camera.scale < 7 * unit:
        return
    die = die.clip(surface.get_rect())
    xs, ys = (
        camera.pixels(edges[1:, None])[:, axis].round() for axis, edges in enumerate(game.edges)
    )
    for x in xs[(xs >= die.left) & (xs < die.right)].tolist():
        pygame.draw.line(surface, palette.GRID, (x, die.top), (x, die.bottom - 1))
    for y in ys[(ys >= die.top) & (ys < die.bottom)].tolist():
        surface.fill(palette.GRID, (die.left, y, die.width, 1))


def _draw_ghost_lines(surface: pygame.Surface, lines: Floats, camera: Camera, unit: float) -> None:
    """Smooth lines are one pixel wide, so a thick one is several side by side."""
    few = len(lines) <= FEW_GHOST_LINES
    visible = camera.visible_lines(lines)
    sideways = np.eye(2)[abs(visible[:, 0] - visible[:, 1]).argmin(axis=1)]
    for shift in np.arange(0, 1.2 * unit, 0.7) if few else [0.0]:
        pen.draw_lines(surface, visible + shift * sideways[:, None], palette.WORST_PATH)
    for x, y in camera.pixels(lines[:, 1]).tolist():
        if surface.get_rect().collidepoint(x, y):
            pygame.draw.circle(surface, palette.WORST_PATH, (x, y), (3 if few else 2) * unit)


def _style_of(macro: Macro, offenders: Set[str], wired: Set[str]) -> Style:
    if macro.fixed:
        return palette.FIXED
    if macro.name in offenders:
        return palette.OFFENDER
    if macro.name in wired:
        return palette.NEWEST
    return palette.SOFT if macro.aspect else palette.MACRO


@lru_cache(maxsize=1)
def _layer(size: tuple[int, int]) -> pygame.Surface:
    return pygame.Surface(size, pygame.SRCALPHA)


@lru_cache(maxsize=16_384)
def _label(
    name: str, width: int, height: int, style: Style, largest: int
) -> tuple[str, pygame.Surface] | None:
    text = label(name, Rect(0, 0, width, height), style, largest)
    if text is None:
        return None
    return text.text, _label_image(text.text, int(text.size), style, text.turned)


@lru_cache(maxsize=8_192)
def _label_image(text: str, size: int, style: Style, turned: bool) -> pygame.Surface:
    """A macro's name. A large one gets an outline that hides the wires behind it."""
    letters = pen.text_image(text, size, style.label, False, turned)
    if size < 16:
        return letters
    image = pygame.Surface((letters.width + 6, letters.height + 6), pygame.SRCALPHA)
    halo = pen.text_image(text, size, style.fill, False, turned)
    image.fblits([(halo, at) for at in product((1, 3, 5), repeat=2)])
    image.blit(letters, (3, 3))
    return image


def _heat_map(game: Game, turn: int) -> pygame.Surface:
    """A pixel for each cell, top row first. It is clear where the macro does not fit."""
    hints = game.plane("hint")[turn]
    free = game.plane("action_mask")[turn] > 0
    free &= not game.info["dead_end"]
    pixels = np.zeros((*hints.shape, 4), np.uint8)
    if free.any():
        extra = hints[free] - hints[free].min()
        shares = np.sqrt(extra / extra.max()) if extra.max() > 0 else extra + 0.5
        pixels[free, :3] = HEAT[(shares * (len(HEAT) - 1)).round().astype(int)]
        pixels[free, 3] = 215
    return pygame.image.frombytes(pixels[::-1].tobytes(), hints.shape[::-1], "RGBA").convert_alpha()


def draw_hint(surface: pygame.Surface, preview: Preview, layout: Layout) -> None:
    for outline in preview.landed:
        frame = layout.rect(outline.low, outline.high).grown(3 * layout.unit)
        pen.paint(surface, [Box(frame, None, palette.FENCE.edge, 3 * layout.unit)])
