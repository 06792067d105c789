"""Draws the calls of a run as a GIF, in which each option's part lights up as it works."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress

from PIL import Image, ImageDraw

import floorplan_env as fe
from floorplan_env.drawing import palette
from floorplan_env.drawing.layout import Layout, lay_out
from floorplan_env.drawing.lettering import font, shortened
from floorplan_env.drawing.pictures import HOLD_MS, MAX_SIZE, MIN_SIZE, gif_palette
from floorplan_env.drawing.raster import rasterise
from floorplan_env.drawing.scene import compose
from floorplan_env.drawing.shapes import Box
from floorplan_env.drawing.status import waiting
from floorplan_env.errors import InputError
from floorplan_env.limits import checked_int
from planner_wrapper.execution.result import TraceEntry
from planner_wrapper.options.targets import ALL, Target

CHOSEN_MS = 350
MOVED_MS = 650
TEXT_SIZE = 0.024  # of the picture's width

# Each call's number and entry in the trace, and the placements before and after it.
Calls = Iterable[tuple[int, TraceEntry, fe.Placement, fe.Placement]]


def gif_of(calls: Calls, last: fe.Placement, size: int) -> bytes:
    size = checked_int("size", size, MIN_SIZE, MAX_SIZE)
    images, durations = zip(*_frames(calls, last, size), strict=True)
    exact = [*palette.COLOURS, *palette.TIMING_COLOURS, *palette.ACTIVE, *palette.CHOSEN]
    colours = gif_palette([*images[1:3], images[-1]], exact)
    first, *others = (one.quantize(palette=colours, dither=Image.Dither.NONE) for one in images)
    stream = io.BytesIO()
    first.save(stream, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
    return stream.getvalue()


def _frames(calls: Calls, last: fe.Placement, size: int) -> Iterator[tuple[Image.Image, int]]:
    """Each frame, and its milliseconds."""
    layout = lay_out(last, size, with_tray=bool(waiting(last)))
    for index, (number, entry, before, after) in enumerate(calls):
        if index == 0:
            yield _frame(before, layout, "start"), 2 * MOVED_MS
        text = f"step {number}: {entry.option}"
        target = _target_of(entry, last.design)
        moved = [name for name, at in after.macros.items() if before.macros.get(name) != at]
        part = moved
        if target and target.kind != ALL:
            text += f" on {'a region' if target.box else target}"
            part = _macros_in(target, before)
        styles = dict.fromkeys(part, palette.CHOSEN)
        yield _frame(before, layout, text, styles, target), CHOSEN_MS
        styles |= dict.fromkeys(moved, palette.ACTIVE)
        text += f", {len(moved):,} moved"
        yield _frame(after, layout, text, styles, target), MOVED_MS
    yield _frame(last, layout, "result"), HOLD_MS


def _target_of(entry: TraceEntry, design: fe.Design) -> Target | None:
    with suppress(InputError):  # a user's option may mean something else by its `target`
        return Target.parse(entry.inputs.get("target", ALL), design)
    return None


def _macros_in(target: Target, placement: fe.Placement) -> list[str]:
    from floorplan_agents.anneal.parts import PartSearch  # Numba is slow to load
    from floorplan_agents.anneal.request import Limits

    flags = target.bodies(PartSearch(placement, Limits({}, {}), ()))
    return [
        macro.name for macro, is_in in zip(placement.design.macros, flags, strict=False) if is_in
    ]


def _frame(
    placement: fe.Placement,
    layout: Layout,
    text: str,
    styles: dict[str, palette.Style] | None = None,
    target: Target | None = None,
) -> Image.Image:
    """The placement's picture, under a line of text."""
    scene = compose(placement, layout, nets=False, styles=styles)
    if target and (region := target.region) is not None:
        die = placement.design.die
        low, high = region.clip(0, [die.width, die.height])
        scene.shapes.append(Box(layout.rect(low, high), None, palette.ACTIVE.edge, 2 * layout.unit))
    picture = rasterise(scene, 2)
    size = max(10, round(TEXT_SIZE * picture.width))
    image = Image.new("RGB", (picture.width, picture.height + 2 * size), palette.PAPER[:3])
    image.paste(picture, (0, 2 * size))
    line = shortened(text, size, picture.width - 2 * size)
    ImageDraw.Draw(image).text((size, 0.7 * size), line, palette.ACTIVE.edge[:3], font(size))
    return image
