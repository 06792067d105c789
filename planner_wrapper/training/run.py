"""A training run: its budget, its processes, its file and its learning curve."""

import math
import multiprocessing
import signal
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from floorplan_agents.locks import locked
from floorplan_agents.protocols import Progress
from floorplan_agents.training.folder import png_of, style_curve
from floorplan_agents.training.run import prepare_process
from floorplan_env.errors import InputError, errors_prefixed
from floorplan_env.files import StrPath, as_path, make_folder_for, write_atomically
from floorplan_env.kernels.records import Array
from floorplan_env.limits import checked_int
from floorplan_env.outputs import PICTURE_KINDS, FileKind, check_output
from planner_wrapper.learned.policy import FORMAT, read_file, write_file
from planner_wrapper.training.learner import Learner, first_arrays
from planner_wrapper.training.rollouts import Rollout, roll_out

USUAL_STEPS = 24_000
MOST_STEPS = 10**12
EPISODES = 24  # of an update
CALLS_PER_EPISODE = 7  # about. A run too short for a whole update plays fewer episodes
FIRST_TEMPERATURE = 0.25  # of the outer policy, which explores less as the run goes on
TEMPERATURE_FALL = 5.0
SMOOTHING = 8  # updates, in the curve
LEAST_SHORTFALL = 1e-4  # that a goal counts with, in the curve's geometric mean


class CurveRow(NamedTuple):
    """After each update: the calls of options so far, and the figures of its episodes."""

    steps: float
    met: float  # the share of the goals with a threshold
    shortfall: float
    inner_steps: float


class RunState(NamedTuple):
    seed: int
    planned: int  # calls in all, unless the command says otherwise
    learner: Learner
    curve: list[CurveRow]


def curve_path(out: Path) -> Path:
    return out.with_suffix(".curve.png")


def train_options(
    out: StrPath,
    *,
    steps: int | None = None,
    seed: int | None = None,
    processes: int = 1,
    resume: bool = False,
    progress: Progress | None = None,
) -> None:
    """Train both levels until the run has made so many calls of options, by default 24,000.

    After each update, `out` holds the policy and all that resuming needs. The same `steps` and
    `seed` give the same file, whatever the `processes`, and however often the run was resumed.
    """
    path = as_path(out)
    if path.suffix != ".safetensors":
        raise InputError(f"{path}: a policy is saved as .safetensors; end its name in that")
    check_output(path, FileKind("a policy over options", FORMAT))
    check_output(curve_path(path), PICTURE_KINDS[".png"])
    steps = None if steps is None else checked_int("steps", steps, 1, MOST_STEPS)
    processes = checked_int("processes", processes, 1, 64)
    seed = None if seed is None else checked_int("seed", seed, 0, 2**31)
    make_folder_for(path)
    with ExitStack() as cleanup:
        lock = path.with_name(f".{path.name}.lock")
        cleanup.enter_context(locked(lock, path, "a run is still training it", "choose another"))
        cleanup.callback(lock.unlink, missing_ok=True)
        prepare_process(cleanup)
        seed, planned, learner, curve = _resumed(path, seed) if resume else _begun(path, seed or 0)
        steps = steps or planned
        play_all = map
        if processes > 1:
            context = multiprocessing.get_context("spawn")
            pool = ProcessPoolExecutor(processes, context, _prepare_worker)
            cleanup.callback(pool.shutdown, cancel_futures=True)
            play_all = pool.map  # type: ignore[assignment]

        while (done := int(curve[-1].steps) if curve else 0) < steps:
            episodes = min(EPISODES, math.ceil(steps / CALLS_PER_EPISODE))
            seeds = [(seed, len(curve), number) for number in range(episodes)]
            temperature = FIRST_TEMPERATURE / TEMPERATURE_FALL ** (done / steps)
            weights = {name: one for name, one in learner.arrays().items() if name != "calls"}
            rollouts = list(play_all(partial(roll_out, weights, temperature), seeds))
            learner.update(rollouts, done / steps, np.random.default_rng((seed, len(curve))))
            curve.append(row := _row_of(rollouts, done))
            arrays = learner.arrays() | {"curve": np.array(curve)}
            write_file(path, arrays, {"steps": int(row.steps), "planned": steps, "seed": seed})
            write_atomically(curve_path(path), _plot(np.array(curve)))
            if progress:
                recent = fmean(one.met for one in curve[-SMOOTHING:])
                progress(min(row.steps / steps, 1.0), f"{row.steps:,.0f} calls, {recent:.0%} met")


def _begun(path: Path, seed: int) -> RunState:
    about = read_file(path)[1] if path.exists() and path.stat().st_size else {}
    if about.get("planned", 0) > about.get("steps", 0):
        raise InputError(f"{path}: holds an unfinished run; add --resume, or choose another file")
    return RunState(seed, USUAL_STEPS, Learner(first_arrays(seed)), [])


def _resumed(path: Path, seed: int | None) -> RunState:
    if not path.exists():
        raise InputError(f"{path}: holds no run to resume; check the path, or start anew")
    arrays, about = read_file(path)
    with errors_prefixed(path):
        if arrays.get("curve", np.zeros(0)).shape[1:] != (len(CurveRow._fields),):
            raise InputError("holds a policy, but no run to resume; start anew in another file")
        own_seed = checked_int("its seed", about.get("seed"), 0, 2**31)
        if seed not in (None, own_seed):
            raise InputError(f"is a run with the seed {own_seed}; give that, or leave it out")
        planned = checked_int("its steps", about.get("planned"), 1, MOST_STEPS)
        curve = [CurveRow(*row) for row in arrays["curve"].tolist()]
        return RunState(own_seed, planned, Learner(arrays), curve)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threadpool_limits(1, "blas")


def _row_of(rollouts: list[Rollout], done: int) -> CurveRow:
    bounded = [one for one in rollouts if one.has_threshold] or rollouts
    return CurveRow(
        steps=done + max(1, sum(len(one.calls) for one in rollouts)),
        met=fmean(one.met for one in bounded),
        shortfall=math.exp(fmean(math.log(max(one.shortfall, LEAST_SHORTFALL)) for one in bounded)),
        inner_steps=sum(len(one.inner.actions) for one in rollouts if one.inner),
    )


def _plot(curve: Array) -> bytes:
    figure = Figure(figsize=(9, 3.6), dpi=110, layout="constrained")
    steps, met, shortfalls, _ = curve.T
    panels = {"goals met (%)": 100 * met, "shortfall (%, geometric mean)": 100 * shortfalls}
    for axes, (label, values) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        means = [values[max(0, i + 1 - SMOOTHING) : i + 1].mean() for i in range(len(values))]
        axes.plot(steps, values, ".", color="#a9c4e4")
        axes.plot(steps, means, color="#1f5fa8")
        style_curve(axes)
        axes.set(xlabel="calls of options", ylabel=label)
    axes.set_yscale("log")
    return png_of(figure)
