"""The process in which Coloquinte runs. There it can be stopped, and may print what it likes."""

from typing import Any

import coloquinte
import numpy as np

from floorplan_env.cells.circuit import Circuit
from floorplan_env.processes import connect_to_parent


def main() -> None:
    requests, reply = connect_to_parent()
    circuit: Circuit = requests.get()
    native = _native(circuit)
    parameters = coloquinte.ColoquinteParameters(circuit.effort, circuit.seed)
    try:
        native.place_global(parameters)
    except RuntimeError as error:
        reply("failed", str(error))
        return
    reply("placed", native.cell_x[:-1], native.cell_y[:-1])


def _native(circuit: Circuit) -> Any:
    """The last cell is a fixed point at the origin, which carries every pin that does not move."""
    count = len(circuit.sizes)
    native = coloquinte.Circuit(count + 1)
    native.cell_width = [*circuit.sizes[:, 0].tolist(), 0]
    native.cell_height = [*circuit.sizes[:, 1].tolist(), 0]
    native.cell_is_fixed = [False] * count + [True]
    native.cell_is_obstruction = [False] * (count + 1)
    native.rows = [
        coloquinte.Row(coloquinte.Rectangle(left, right, bottom, top), coloquinte.CellOrientation.N)
        for left, bottom, right, top in circuit.rows.tolist()
    ]
    cells = circuit.pin_cells.tolist()
    xs, ys = circuit.pin_offsets.T.tolist()
    stops = np.cumsum(circuit.degrees).tolist()
    nets = zip([0, *stops], stops, circuit.weights.tolist(), strict=False)
    for start, stop, weight in nets:
        if stop - start > 1 and weight:
            native.add_net(cells[start:stop], xs[start:stop], ys[start:stop], weight)
    return native


if __name__ == "__main__":
    main()
