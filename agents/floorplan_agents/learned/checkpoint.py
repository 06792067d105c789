"""Checkpoints: one safetensors file of plain arrays, with a JSON description in its header.

The description is a `Run`, under the metadata key `floorplan`.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, NonNegativeInt, TypeAdapter

from floorplan_agents.learned.settings import Settings
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import write_atomically
from floorplan_env.formats.document import dump, parse, validate
from floorplan_env.kernels.records import Array

FORMAT = "floorplan-checkpoint"
VERSION = 1
POLICY = "graph-1"  # names the network and the meaning of its inputs
LATEST = "checkpoint.safetensors"
LEARNER = "learner."  # begins the names of the arrays that only resuming needs
_OPTIONAL = ("intent", "designs", "held_out")


class RunDesign(BaseModel):
    """A design of a run on a set, or a family, which has no hash."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    hash: str | None


class Run(BaseModel):
    """What was trained, and how far."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    task: str
    design_hash: str | None  # None for a tier's generated designs, or a set
    settings: Settings
    steps: NonNegativeInt
    updates: NonNegativeInt
    intent: str | None = None  # the hash of the version that every episode ran against
    designs: tuple[RunDesign, ...] = ()  # those trained on, if the run is on a set
    held_out: tuple[RunDesign, ...] = ()


@dataclass(frozen=True)
class Checkpoint:
    run: Run
    arrays: dict[str, Array]  # the weights to play with, and under `LEARNER` what resuming needs

    def for_play(self) -> "Checkpoint":
        """Without what only resuming needs."""
        return Checkpoint(self.run, {k: self.arrays[k] for k in self.run.settings.network().shapes})


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    """Optional fields that a run does not use are left out, so earlier releases can read it."""
    unused = {name for name in _OPTIONAL if not getattr(checkpoint.run, name)}
    run = checkpoint.run.model_dump(mode="json", exclude=unused)
    for name in checkpoint.run.settings.unset_flags():
        del run["settings"][name]
    description = dump(FORMAT, VERSION, {"policy": POLICY, **run})
    write_atomically(path, safetensors.numpy.save(checkpoint.arrays, {"floorplan": description}))


def load_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint, or the latest one of a run folder."""
    if path.is_dir():
        path /= LATEST
    with errors_prefixed(path):
        try:
            with safetensors.safe_open(path, "numpy") as file:
                run = _run((file.metadata() or {}).get("floorplan", "{}"))
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except OSError:
            raise InputError(
                "no checkpoint can be read here; give one, or its run folder"
            ) from None
        except (safetensors.SafetensorError, TypeError):
            raise InputError(
                "not a whole checkpoint of floorplan train; give its .safetensors file, or wrap "
                "another model in a module:callable, as pickled ones are never opened"
            ) from None
        check_arrays(arrays, run.settings.network().shapes)
    return Checkpoint(run, arrays)


def check_arrays(arrays: dict[str, Array], wanted: dict[str, tuple[int, ...]]) -> None:
    for name, shape in wanted.items():
        array = arrays.get(name)
        if array is None:
            fault = "is missing"
        elif array.shape != shape:
            fault = f"has the shape {array.shape}, and its network needs {shape}"
        elif array.dtype != np.float32 or not np.isfinite(array).all():
            fault = "is not all finite float32"
        else:
            continue
        raise InputError(f"the array {name!r} {fault}; use another checkpoint")


def _run(description: str) -> Run:
    fields = parse(description, FORMAT, VERSION)
    if (policy := fields.pop("policy", None)) != POLICY:
        raise InputError(f"the policy {policy!r} is unknown; upgrade floorplan-env")
    return validate(TypeAdapter(Run), fields)
