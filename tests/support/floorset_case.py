"""A small FloorSet case, as its two files. The reference tiles 30 x 20 with six blocks."""

import torch

# x, y, width and height
REFERENCE = [
    [0, 0, 10, 10],
    [10, 0, 10, 10],
    [20, 0, 10, 12],
    [0, 10, 5, 10],
    [5, 10, 15, 10],
    [20, 12, 10, 8],
]
# area, fixed shape, preplaced, same-shape group, abutting group, boundary bits
BLOCKS = [
    [100, 0, 0, 1, 0, 9],
    [100, 0, 0, 1, 1, 0],
    [120, 0, 1, 0, 0, 0],
    [50, 1, 0, 0, 0, 4],
    [150, 0, 0, 0, 1, 0],
    [80, 0, 0, 0, 0, 2],
]
BETWEEN = [[0, 1, 0.5], [1, 4, 0.25], [4, 5, 1.0]]
TO_PINS = [[0, 0, 0.5], [1, 5, 0.125]]
PINS = [[0, 5], [32, 22]]
METRICS = [600, 2, 5, 3, 2, 0, 0.5 * 10 + 0.25 * 12.5 + 13.5, 0.5 * 5 + 0.125 * 13]


def write_case(folder, reference=REFERENCE, metrics=METRICS, **changed):
    parts = {"blocks": BLOCKS, "between": BETWEEN, "to_pins": TO_PINS, "pins": PINS} | changed
    polygons = [
        [[x, y], [x, y + h], [x + w, y + h], [x + w, y], [x, y]] for x, y, w, h in reference
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, tensors in (("data", parts.values()), ("label", (metrics, polygons))):
        case = [torch.tensor(rows, dtype=torch.float32) for rows in tensors]
        torch.save([case], folder / f"lite{name}_1.pth")
    return folder / "litedata_1.pth"
