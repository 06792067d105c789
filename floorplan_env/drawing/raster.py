"""A scene as a Pillow image, antialiased by drawing it larger and averaging."""

import math
from functools import lru_cache

from PIL import Image, ImageDraw

from floorplan_env.drawing.lettering import BASELINE, HALO, font, text_width
from floorplan_env.drawing.shapes import Box, Lines, Polygon, Region, Scene, Text


def rasterise(scene: Scene, samples: int = 2) -> Image.Image:
    """An RGB image, each pixel the mean of `samples` x `samples`."""
    image = Image.new("RGB", (scene.width * samples, scene.height * samples), scene.background[:3])
    draw = ImageDraw.Draw(image, "RGBA")
    for shape in scene.shapes:
        match shape:
            case Box(rect, fill, edge, line, radius):
                corners = _corners(*(side * samples for side in rect))
                width = max(1, round(line * samples))
                if radius * samples >= 2:
                    draw.rounded_rectangle(corners, int(radius * samples), fill, edge, width)
                else:
                    draw.rectangle(corners, fill, edge, width)
            case Region(rects, fill):
                for sides in (rects * samples).tolist():
                    draw.rectangle(_corners(*sides), fill)
            case Lines(ends, colour, line):
                for segment in (ends * samples).tolist():
                    draw.line(segment, colour, max(1, round(line * samples)))
            case Polygon(points, fill):
                draw.polygon([(x * samples, y * samples) for x, y in points], fill)
            case Text():
                _write(image, shape, samples)
    return image.reduce(samples)


def _corners(left: float, top: float, right: float, bottom: float) -> tuple[int, int, int, int]:
    """The first and last pixels inside, so that rectangles that touch share none."""
    x, y = round(left), round(top)
    return x, y, max(x, round(right) - 1), max(y, round(bottom) - 1)


def _write(image: Image.Image, text: Text, samples: int) -> None:
    size = max(1, int(text.size * samples))
    passes = [(text.halo, round(HALO * size))] if text.halo else []
    for colour, stroke in [*passes, (text.colour, round(0.02 * size) if text.bold else 0)]:
        mask = _text_mask(text.text, size, stroke, text.turned)
        x, y = text.x * samples - mask.width / 2, text.y * samples - mask.height / 2
        image.paste(colour[:3], (round(x), round(y)), mask)


@lru_cache(maxsize=2_048)  # successive frames repeat most of their text
def _text_mask(text: str, size: int, stroke: int, turned: bool) -> Image.Image:
    mask = Image.new("L", (math.ceil(1.1 * text_width(text, size)) + size, 2 * size))
    middle = mask.width / 2, mask.height / 2 + BASELINE * size
    ImageDraw.Draw(mask).text(middle, text, 255, font(size), "ms", stroke_width=stroke)
    return mask.transpose(Image.Transpose.ROTATE_90) if turned else mask
