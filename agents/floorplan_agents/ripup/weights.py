"""The rip-up network's weights: one safetensors file, with a JSON description in its header."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from floorplan_agents.learned.checkpoint import check_arrays
from floorplan_agents.ripup.kernels import records
from floorplan_agents.ripup.kernels.records import HIDDEN, Weights
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import StrPath, as_path, write_atomically
from floorplan_env.formats.document import dump, format_of, loaded, parse

FORMAT = "floorplan-ripup-policy"
VERSION = 1  # it also stands for the network and the meaning of its inputs
SHIPPED = Path(__file__).parents[1] / "pretrained" / "ripup.safetensors"
SHAPES: dict[str, tuple[int, ...]] = {
    "seed": (records.SEED_INPUTS, HIDDEN),
    "seed_bias": (HIDDEN,),
    "seed_out": (HIDDEN,),
    "option": (records.OPTION_INPUTS, HIDDEN),
    "option_kind": (records.FIRST_MACRO + 1, HIDDEN),
    "option_seed": (records.SEED_INPUTS, HIDDEN),
    "option_group": (records.GROUP_INPUTS, HIDDEN),
    "option_pair": (records.PAIR_INPUTS, HIDDEN),
    "option_out": (HIDDEN,),
}
_UNREADABLE = (OSError, safetensors.SafetensorError, TypeError)


def zero_weights() -> Weights:
    """Those with which every option is as likely as any other."""
    return Weights(**{name: np.zeros(shape, np.float32) for name, shape in SHAPES.items()})


def save_weights(weights: Weights, path: Path, about: dict[str, Any]) -> None:
    description = {"floorplan": dump(FORMAT, VERSION, about)}
    write_atomically(path, safetensors.numpy.save(weights._asdict(), description))


def load_weights(path: StrPath) -> Weights:
    path = as_path(path)
    with errors_prefixed(path):
        try:
            parse(_description(path), FORMAT, VERSION)
            arrays = safetensors.numpy.load_file(path)
        except _UNREADABLE:
            raise InputError(
                'no rip-up policy can be read here; give "pretrained", "random", '
                "or a file of floorplan train-ripup"
            ) from None
        check_arrays(arrays, SHAPES)
    return Weights(**{name: arrays[name].copy() for name in SHAPES})


@cache
def shipped_weights() -> Weights:
    return load_weights(SHIPPED)


def is_ripup_file(path: StrPath) -> bool:
    """Whether a file says that it is a rip-up policy, of any version."""
    try:
        return format_of(loaded(_description(as_path(path)), FORMAT)) == FORMAT
    except (*_UNREADABLE, InputError):
        return False


def _description(path: Path) -> str:
    with safetensors.safe_open(path, "numpy") as file:
        return str((file.metadata() or {}).get("floorplan", "{}"))
