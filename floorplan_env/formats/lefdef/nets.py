"""A DEF's nets as `Wires`: each pin looked up in its master, and the driver put first."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from floorplan_env.errors import InputError, suggestion
from floorplan_env.formats.lefdef.def_file import DefFile
from floorplan_env.formats.lefdef.lef import Master
from floorplan_env.formats.lefdef.roles import Instance, Role
from floorplan_env.formats.names import NameIndex, first_unprintable, spellings_of, unescaped
from floorplan_env.limits import check_size
from floorplan_env.model.checks import check_name
from floorplan_env.model.geometry import Floats, Ints, oriented_offsets
from floorplan_env.model.orientation import CODES
from floorplan_env.model.standard_cells import Wires

NOWHERE = -1  # the node of what has no place in the design
# The owners of a pin that are not components.
_IO = -1  # PIN
_EVERY = -2  # *
_UNKNOWN = -3
Labels = dict[tuple[str | None, str | None], int]  # a number for each name and role of a pin


class _Pins(NamedTuple):
    net: Ints
    node: Ints
    offset: Floats
    label: Ints


def wires_of(
    def_file: DefFile, instances: Sequence[Instance], nodes: Ints, io_nodes: Mapping[str, int]
) -> Wires:
    """`nodes` numbers the instances, and `io_nodes` the IO pins."""
    netlist = def_file.netlist
    net = np.repeat(np.arange(len(netlist.names)), np.array(netlist.degrees, np.int64))
    owner = np.array(netlist.owners, np.int64)
    pin = np.array(netlist.pins, np.int64)
    signal = np.array([name not in netlist.supplies for name in netlist.names], np.bool_)[net]
    net = net[signal]
    owner = _owners(def_file, net, owner[signal])
    pin = pin[signal]

    inner = owner >= 0
    io = owner == _IO
    every = _expanded(def_file, instances, net[owner == _EVERY], pin[owner == _EVERY], len(net))
    columns = np.hstack([np.array([net, owner, pin])[:, inner], every])
    labels: Labels = defaultdict(count().__next__)
    parts = (
        _on_io_pins(def_file, io_nodes, labels, net[io], pin[io]),
        _on_instances(def_file, instances, nodes, labels, *columns),
    )
    pins = _Pins._make(map(np.concatenate, zip(*parts, strict=True)))

    kept = np.flatnonzero(pins.node != NOWHERE)
    drives = np.array([role == "driver" for _, role in labels], np.bool_)[pins.label[kept]]
    kept = kept[np.lexsort((~drives, pins.net[kept]))]
    nets, degrees = np.unique(pins.net[kept], return_counts=True)
    names = [netlist.names[i] for i in nets.tolist()]
    if (odd := first_unprintable(names)) is not None:
        with def_file.words.located(netlist.starts[nets[odd]]):
            check_name(names[odd])
    weights = np.array(netlist.weights, np.float64)[nets]
    label = pins.label[kept]
    return Wires(degrees, pins.node[kept], pins.offset[kept], weights, names, label, list(labels))


def _unknown(
    def_file: DefFile, net: int, name: str, lack: str, known: list[str], remedy: str
) -> InputError:
    where = def_file.words.where(def_file.netlist.starts[net], name)
    return InputError(f"{where}: {lack} {name!r}{suggestion(name, known)}; {remedy}")


def _owners(def_file: DefFile, net: Ints, owner: Ints) -> Ints:
    """For each pin, the index of its component, or `_IO` or `_EVERY`."""
    components = NameIndex({name: i for i, name in enumerate(def_file.components)})

    def number(name: str) -> int:
        if name.upper() == "PIN" and (name == "PIN" or name not in def_file.components):
            return _IO
        found = _EVERY if name == "*" else components.find(name)
        return _UNKNOWN if found is None else found

    names = list(def_file.netlist.owner_numbers)
    numbers = np.array([number(name) for name in names], np.int64)[owner]
    for i in np.flatnonzero(numbers == _UNKNOWN)[:1]:
        known = list(def_file.components)
        remedy = "add it to COMPONENTS or correct the net"
        raise _unknown(def_file, net[i], names[owner[i]], "no component is named", known, remedy)
    return numbers


def _expanded(
    def_file: DefFile, instances: Sequence[Instance], net: Ints, pin: Ints, others: int
) -> Ints:
    """Net, owner and pin for all that `( * NAME )` stands for: each instance with such a pin."""
    having: dict[str, list[int]] = {}
    names = list(def_file.netlist.pin_numbers)
    for i, instance in enumerate(instances if len(net) else ()):
        for name in instance.master.pins:
            having.setdefault(name, []).append(i)
    owners = [having.get(names[number], []) for number in pin.tolist()]
    counts = np.array([len(some) for some in owners], np.int64)
    with def_file.words.located(def_file.netlist.starts[net[0]] if len(net) else 0):
        check_size(pins=others + int(counts.sum()))
    flat = [i for some in owners for i in some]
    return np.array([net.repeat(counts), flat, pin.repeat(counts)], np.int64)


def _on_io_pins(
    def_file: DefFile, io_nodes: Mapping[str, int], labels: Labels, net: Ints, pin: Ints
) -> _Pins:
    """The IO pins on nets: those that NETS lists, and those that name their net in PINS."""
    netlist = def_file.netlist
    known = spellings_of(def_file.io_pins)
    names = list(netlist.pin_numbers)
    joined = []
    for i, number in zip(net.tolist(), pin.tolist(), strict=True):
        if (name := known.find(names[number])) is None:
            remedy = "add it to PINS or correct the net"
            raise _unknown(def_file, i, names[number], "no IO pin is named", [*known.known], remedy)
        joined.append((i, name))
    listed = {name for _, name in joined}
    first = {name: i for i, name in reversed(list(enumerate(netlist.names)))}
    joined += [
        (first[io.net], name)
        for name, io in def_file.io_pins.items()
        if name not in listed and io.net in first and io.net not in netlist.supplies
    ]
    return _Pins(
        np.array([i for i, _ in joined], np.int64),
        np.array([io_nodes.get(name, NOWHERE) for _, name in joined], np.int64),
        np.zeros((len(joined), 2)),
        np.array([labels[None, def_file.io_pins[name].role] for _, name in joined], np.int64),
    )


def _on_instances(
    def_file: DefFile,
    instances: Sequence[Instance],
    nodes: Ints,
    labels: Labels,
    net: Ints,
    owner: Ints,
    pin: Ints,
) -> _Pins:
    """The pins of components. Each pair of a master and a pin name is looked up once."""
    masters: dict[str, Master] = {i.master.name: i.master for i in instances}
    numbers = {name: i for i, name in enumerate(masters)}
    lookups = [(name, NameIndex(master.pins)) for name, master in masters.items()]
    names = list(def_file.netlist.pin_numbers)
    keys = np.array([numbers[i.master.name] for i in instances])[owner] * len(names) + pin
    keys, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    found = []
    for key, first in zip(keys.tolist(), firsts.tolist(), strict=True):
        master, lookup = lookups[key // len(names)]
        name = names[key % len(names)]
        if (known := lookup.find(name)) is None:
            lack = f"{master} has no pin"
            remedy = "correct the net, or give the LEF it was made for"
            raise _unknown(def_file, net[first], name, lack, list(lookup.known), remedy)
        with def_file.words.located(def_file.netlist.starts[net[first]]):
            check_name(name)
        found.append((*known.offset, labels[unescaped(name), known.role], known.supply))
    table = np.array(found).reshape(-1, 4)[inverse]
    unturned = table[:, :2]
    label = table[:, 2].astype(np.int64)
    is_supply = table[:, 3]

    # A terminal has no orientation of its own, so its pins are turned here.
    locations = (None if i.role is Role.MACRO else i.component.location for i in instances)
    codes = np.array([CODES[at.orientation] if at else 0 for at in locations])
    offset = oriented_offsets(unturned, codes[owner])
    node = np.where(is_supply, NOWHERE, nodes[owner])
    return _Pins(net, node, offset, label)
