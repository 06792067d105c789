"""Reading the pictures that are drawn."""

from xml.etree import ElementTree

import numpy as np
from PIL import Image

import floorplan_env as fe
from floorplan_env import Position
from floorplan_env.drawing import save_picture
from floorplan_env.drawing.layout import lay_out
from floorplan_env.drawing.status import waiting

SVG = "{http://www.w3.org/2000/svg}"
SIZE = 500
DEMO = fe.Design(
    "demo",
    fe.Die(20, 16),
    (fe.Macro("cpu", 6, 4), fe.Macro("ram", 5, 3), fe.Macro("pll", 2, 2, fixed=Position(18, 0))),
    (fe.Net((fe.Pin("cpu", 3, 1), fe.Pin("ram", -2.5, 0))),),
    (fe.Terminal("clk", -3, 8),),
    (fe.Blockage(0, 14, 4, 2),),
)


def demo(design=DEMO, **rows):
    return fe.Placement(design, {name: Position(*row) for name, row in rows.items()})


LEGAL = demo(cpu=(0, 0), ram=(12, 10))


class Picture:
    """A saved PNG, read in the design's units."""

    def __init__(self, placement, folder, **options):
        save_picture(placement, folder / "picture.png", size=SIZE, **options)
        with Image.open(folder / "picture.png") as image:
            self.pixels = np.array(image)
        self.layout = lay_out(placement, SIZE, with_tray=bool(waiting(placement)))

    def at(self, x, y):
        column, row = self.layout.points(np.array([[x, y]]))[0].astype(int)
        return (*self.pixels[row, column].tolist(), 255)


def red(pixels):
    r, g, b = np.moveaxis(np.asarray(pixels, int), -1, 0)
    return (r > g + 35) & (r > b + 35) & (abs(g - b) < 30)


def where(pixels, colour):
    return np.argwhere((np.asarray(pixels) == colour[:3]).all(axis=-1))


def svg(placement, folder, **options):
    save_picture(placement, folder / "picture.svg", size=SIZE, **options)
    return ElementTree.parse(folder / "picture.svg").getroot()


def texts(root):
    return [element.text for element in root.iter(SVG + "text")]
