"""A scene as an SVG document. Names are only ever the text of an element."""

from xml.etree.ElementTree import Element, SubElement, tostring

from floorplan_env.drawing.lettering import BASELINE, HALO, text_width
from floorplan_env.drawing.shapes import Box, Colour, Lines, Polygon, Rect, Region, Scene, Text


def svg_document(scene: Scene) -> bytes:
    root = Element(
        "svg",
        {
            "xmlns": "http://www.w3.org/2000/svg",
            "width": str(scene.width),
            "height": str(scene.height),
            "viewBox": f"0 0 {scene.width} {scene.height}",
            "font-family": "Helvetica, Arial, sans-serif",
            "text-anchor": "middle",
            "pointer-events": "none",  # so that nets and labels do not hide a macro's tooltip
        },
    )
    SubElement(root, "title").text = scene.description
    _box(root, Box(Rect(0, 0, scene.width, scene.height), scene.background))
    for shape in scene.shapes:
        match shape:
            case Box():
                _box(root, shape)
            case Region(rects, fill):
                outlines = ("M{} {}H{}V{}H{}z".format(*map(_short, (*r, r[0]))) for r in rects)
                _add(
                    root,
                    "path",
                    d="".join(outlines),
                    shape_rendering="crispEdges",
                    **_paint("fill", fill),
                )
            case Lines(ends, colour, line):
                group = _add(root, "g", stroke_width=line, **_paint("stroke", colour))
                for x1, y1, x2, y2 in ends.tolist():
                    _add(group, "line", x1=x1, y1=y1, x2=x2, y2=y2)
            case Polygon(points, fill):
                corners = " ".join(f"{_short(x)},{_short(y)}" for x, y in points)
                _add(root, "polygon", points=corners, **_paint("fill", fill))
            case Text():
                _text(root, shape)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _short(value: float) -> str:
    return f"{round(value, 2):g}"


def _add(parent: Element, tag: str, **attributes: str | float) -> Element:
    return SubElement(
        parent,
        tag,
        {
            name.replace("_", "-"): value if isinstance(value, str) else _short(value)
            for name, value in attributes.items()
        },
    )


def _paint(what: str, colour: Colour | None) -> dict[str, str]:
    if colour is None:
        return {what: "none"}
    paint = {what: "#" + bytes(colour[:3]).hex()}
    return (
        paint if colour.alpha == 255 else paint | {f"{what}_opacity": f"{colour.alpha / 255:.3f}"}
    )


def _box(parent: Element, box: Box) -> None:
    rect = box.rect.grown(-box.line / 2)
    paint: dict[str, str | float] = {**_paint("fill", box.fill)}
    if box.edge:
        paint |= {**_paint("stroke", box.edge), "stroke_width": box.line}
    if box.radius:
        paint["rx"] = box.radius
    width, height = max(rect.width, 0.01), max(rect.height, 0.01)
    element = _add(parent, "rect", x=rect.left, y=rect.top, width=width, height=height, **paint)
    if box.title:
        element.set("pointer-events", "all")
        SubElement(element, "title").text = box.title


def _text(parent: Element, text: Text) -> None:
    style: dict[str, str | float] = {"font_size": text.size, **_paint("fill", text.colour)}
    if text.halo:
        style |= {**_paint("stroke", text.halo), "stroke_width": 2 * HALO * text.size}
        style |= {"stroke_linejoin": "round", "paint_order": "stroke"}
    if text.bold:
        style["font_weight"] = "bold"
    if text.turned:
        style["transform"] = f"rotate(-90 {_short(text.x)} {_short(text.y)})"
    if len(text.text) > 2:  # the reader's font takes the room that was measured with ours
        style |= {
            "textLength": text_width(text.text, text.size),
            "lengthAdjust": "spacingAndGlyphs",
        }
    _add(parent, "text", x=text.x, y=text.y + BASELINE * text.size, **style).text = text.text
