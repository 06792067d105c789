"""A run as a GIF, in which each option's part lights up as it works."""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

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
from floorplan_env.files import StrPath, as_path, write_atomically
from floorplan_env.limits import checked_int
from floorplan_env.outputs import PICTURE_KINDS, check_output
from planner_wrapper.execution.result import PlanResult, TraceEntry
from planner_wrapper.options.targets import ALL, Target

MOST_CALLS = 30  # that are shown
MOST_MACROS = 60_000  # over all the calls that are shown
FEWEST_CALLS = 4
CHOSEN_MS = 350
MOVED_MS = 650
TEXT_SIZE = 0.024  # of the picture's width


class _Move(NamedTuple):
    """A call that changed the best placement."""

    number: int
    entry: TraceEntry
    before: fe.Placement
    after: fe.Placement


class Animation:
    """Records a run, when it is given to `Planner.execute` as `progress`.

    Each call that improves the placement gets two frames: its part in pale amber, and then the
    macros that it has moved in strong amber. Of more than 30 such calls, or fewer on a design of
    over 2,000 macros, the first ones and every few of the rest are shown.
    """

    def __init__(self) -> None:
        self._moves: list[_Move] = []
        self._latest: fe.Placement | None = None
        self._stride = 1  # one in so many moves is kept
        self._count = 0

    def __call__(self, result: PlanResult) -> None:
        before = self._latest or result.start
        after = result.placement
        if after is None:
            return
        self._latest = after
        if before is None or before is after or before.macros == after.macros:
            return
        most = max(FEWEST_CALLS, min(MOST_CALLS, MOST_MACROS // len(after.design.macros)))
        self._count += 1
        if self._count % self._stride == 0:
            trace = result.execution_trace
            self._moves += [_Move(len(trace), entry, before, after) for entry in trace[-1:]]
        if len(self._moves) > most:
            del self._moves[most // 2 :: 2]
            self._stride *= 2

    def save(self, path: StrPath, size: int = 800) -> None:
        """Write the GIF, with a picture whose longer side has `size` pixels."""
        size = checked_int("size", size, MIN_SIZE, MAX_SIZE)
        if as_path(path).suffix.lower() != ".gif":
            raise InputError(f"{path}: an animation is a GIF; end the name in .gif")
        check_output(path, PICTURE_KINDS[".gif"])
        if self._latest is None:
            raise InputError("no placement is recorded; give this to Planner.execute as progress")
        images, durations = zip(*self._frames(self._latest, size), strict=True)
        exact = [*palette.COLOURS, *palette.TIMING_COLOURS, *palette.ACTIVE, *palette.CHOSEN]
        colours = gif_palette([*images[1:3], images[-1]], exact)
        first, *others = (one.quantize(palette=colours, dither=Image.Dither.NONE) for one in images)
        stream = io.BytesIO()
        first.save(stream, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
        write_atomically(as_path(path), stream.getvalue())

    def _frames(self, last: fe.Placement, size: int) -> Iterator[tuple[Image.Image, int]]:
        layout = lay_out(last, size, with_tray=bool(waiting(last)))
        if self._moves:
            yield _frame(self._moves[0].before, layout, "start"), 2 * MOVED_MS
        for number, entry, before, after in self._moves:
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
