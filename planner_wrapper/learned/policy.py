"""The file of a policy over options: plain arrays under a JSON description, and never a pickle.

Version 1 holds one network over the options. Version 2 holds the networks `outer.` and `inner.`,
and what training needs to resume. It also stands for the meaning of their inputs and outputs.
"""

from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import StrPath, as_path, write_atomically
from floorplan_env.formats.document import dump, parse
from floorplan_env.kernels.records import Array
from planner_wrapper.learned.networks import FlatPolicy, HierarchicalPolicy, PartPolicy, layers_in

FORMAT = "floorplan-options-policy"
VERSION = 2
SHIPPED = Path(__file__).with_name("options.safetensors")
# The widths of each network's layers, from its inputs to its outputs.
WIDTHS = {"outer.": (46, 48, 48, 1), "inner.": (20, 32, 32, 10), "critic.": (22, 48, 48, 1)}
FLAT_WIDTHS = (99, 64, 64, 15)


def shapes_of(prefix: str, widths: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for i, (inputs, outputs) in enumerate(pairwise(widths)):
        shapes |= {f"{prefix}weight{i}": (outputs, inputs), f"{prefix}bias{i}": (outputs,)}
    return shapes


def _check_layers(arrays: dict[str, Array], prefix: str, widths: tuple[int, ...]) -> None:
    from floorplan_agents.learned.checkpoint import check_arrays  # Numba is slow to load

    check_arrays(arrays, shapes_of(prefix, widths))


def write_file(path: Path, arrays: Mapping[str, Array], about: dict[str, Any]) -> None:
    import safetensors.numpy

    description = {"floorplan": dump(FORMAT, VERSION, about)}
    write_atomically(path, safetensors.numpy.save(dict(arrays), description))


def read_file(path: StrPath) -> tuple[dict[str, Array], dict[str, Any]]:
    """A policy file's arrays, and its JSON description."""
    import safetensors.numpy

    with errors_prefixed(path):
        try:
            with safetensors.safe_open(as_path(path), "numpy") as file:
                about = parse((file.metadata() or {}).get("floorplan", "{}"), FORMAT, VERSION)
            return safetensors.numpy.load_file(as_path(path)), about
        except (OSError, safetensors.SafetensorError, TypeError):
            raise InputError(
                "no policy over options can be read here; give auto, plan, learned, random, "
                "or a file from floorplan train-options"
            ) from None


def policy_of(arrays: dict[str, Array]) -> HierarchicalPolicy:
    for prefix in ("outer.", "inner."):
        _check_layers(arrays, prefix, WIDTHS[prefix])
    return HierarchicalPolicy(layers_in(arrays, "outer."), PartPolicy(layers_in(arrays, "inner.")))


def load_policy(source: StrPath = "learned") -> HierarchicalPolicy | FlatPolicy:
    """The shipped policy over options, or that in a file of `floorplan train-options`.

    It plays `Floorplan/Options-v1` with its `env_options`, and its `inner` policy plays
    `Floorplan/Part-v0`. A file of version 1 plays `Options-v0`, and has no inner policy.
    """
    if source == "learned":
        return policy_of(_shipped_arrays())
    arrays, about = read_file(source)
    with errors_prefixed(source):
        if "actions" not in about:
            return policy_of(arrays)
        _check_layers(arrays, "", FLAT_WIDTHS)
        return FlatPolicy(layers_in(arrays, ""))


@cache
def _shipped_arrays() -> dict[str, Array]:
    return read_file(SHIPPED)[0]


@cache
def shipped_inner() -> PartPolicy:
    return policy_of(_shipped_arrays()).inner
