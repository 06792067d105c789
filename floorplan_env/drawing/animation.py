"""A GIF of macros arriving in the placement's order."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image

from floorplan_env.drawing import palette
from floorplan_env.drawing.heat import SHADES, Heat
from floorplan_env.drawing.layout import lay_out
from floorplan_env.drawing.raster import rasterise
from floorplan_env.drawing.scene import compose
from floorplan_env.drawing.shapes import Colour
from floorplan_env.model.placement import Placement

MIN_STEPS = 4
MAX_STEPS = 50
MAX_WORK = 150_000  # macros drawn over all steps, where ten pins count as one
MAX_PIXELS = 150_000_000
RUN_MS = 6_000
SLOWEST_MS = 500
HOLD_MS = 3_000


def gif(placement: Placement, size: int, nets: bool, heat: Heat | None, paths: int | None) -> bytes:
    """The first frame has only fixed macros; the last, which is held, adds clusters and paths."""
    design = placement.design
    layout = lay_out(placement, size, with_tray=True)
    fixed = {macro.name for macro in design.macros if macro.fixed is not None}
    start = [row for row in placement.macros.items() if row[0] in fixed]
    arriving = [row for row in placement.macros.items() if row[0] not in fixed]
    work = len(design.macros) + len(design.terminals) + design.pin_count // 10
    affordable = min(MAX_STEPS, MAX_WORK // work, MAX_PIXELS // (layout.width * layout.height))
    steps = min(len(arriving), max(MIN_STEPS, affordable))

    def frame(step: int) -> Image.Image:
        shown = placement
        if step < steps:
            macros = dict(start + arriving[: len(arriving) * step // steps])
            shown = replace(placement, macros=macros, clusters={})
        last = paths if step == steps else 0
        return rasterise(compose(shown, layout, nets=nets, heat=heat, paths=last))

    samples = {step: frame(step) for step in {steps // 2, steps}}
    timed = paths or design.timing or design.intent
    more = *(SHADES if heat else ()), *(palette.TIMING_COLOURS if timed else ())
    colours = _colours(list(samples.values()), (*palette.COLOURS, *more))
    first, *others = (
        (samples.get(step) or frame(step)).quantize(palette=colours, dither=Image.Dither.NONE)
        for step in range(steps + 1)
    )
    pause = min(SLOWEST_MS, RUN_MS // max(steps, 1) // 10 * 10)
    stream = io.BytesIO()
    first.save(
        stream,
        "GIF",
        save_all=True,
        append_images=others,
        duration=[pause] * steps + [HOLD_MS] if steps else HOLD_MS,
        loop=0,
        palette=bytes(colours.getpalette() or ()),
        optimize=True,
    )
    return stream.getvalue()


def _colours(samples: list[Image.Image], exact: tuple[Colour, ...]) -> Image.Image:
    """One palette for every frame: the flat colours exactly, and the blends that samples show."""
    flat = np.array([colour[:3] for colour in exact])
    seen = [colour for image in samples for _, colour in image.getcolors(2**24) or ()]
    distinct = Image.fromarray(np.unique(np.array(seen, np.uint8), axis=0)[None])
    blends = np.reshape(distinct.quantize(255 - len(flat)).getpalette() or (), (-1, 3))
    # Pillow matches colours coarsely, and would take a near blend for a flat colour.
    blends = blends[np.linalg.norm(blends[:, None] - flat, axis=2).min(axis=1) > 11]
    colours = Image.new("P", (1, 1))
    colours.putpalette(np.unique(np.vstack([flat, blends]), axis=0).astype(np.uint8).tobytes())
    return colours
