"""A run's folder: its checkpoints, settings, best placement and learning curve."""

import io
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, StrMethodFormatter

from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.learned.checkpoint import (
    LATEST,
    Checkpoint,
    Run,
    load_checkpoint,
    save_checkpoint,
)
from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.policy import LearnedPolicy
from floorplan_agents.locks import locked
from floorplan_agents.rollout import as_placer
from floorplan_agents.task import EVALUATION_SEED, Task
from floorplan_agents.training.options import Options, gather
from floorplan_env import Intent, Placement, load_placement, save_placement
from floorplan_env.drawing import save_picture
from floorplan_env.envs.options import stated
from floorplan_env.errors import InputError
from floorplan_env.files import write_atomically
from floorplan_env.formats.document import dump
from floorplan_env.kernels.layout import Array
from floorplan_env.measures import METRICS, Rank, rank
from floorplan_env.outputs import check_outside_workspace

RUNS = Path("runs")
SETTINGS, VERSIONS, POLICY = "settings.toml", "versions.json", "policy.safetensors"
CURVE, PLACEMENT, PICTURE = "curve.png", "placement.json", "placement.png"


def default_folder(task: str, resume: bool) -> Path:
    """`runs/TASK-N`: the next one free, or the last one with a checkpoint."""
    stem = re.sub(r"[^\w.]+", "_", task)[:80]
    found = {
        int(number): path
        for path in RUNS.glob(f"{stem}-*")
        if (number := path.name[len(stem) + 1 :]).isdecimal()
    }
    if not resume:
        return RUNS / f"{stem}-{max(found, default=0) + 1}"
    if saved := [number for number, path in found.items() if (path / LATEST).exists()]:
        return found[max(saved)]
    raise InputError(f"no run of {task} in {RUNS}/ has a checkpoint; name the folder to resume")


def check_folder(folder: Path, resume: bool) -> None:
    check_outside_workspace(folder / PLACEMENT)
    saved = os.path.exists(folder / LATEST)  # noqa: PTH110 (Path's own raises on a long name)
    if resume and not saved:
        raise InputError(f"{folder}: holds no {LATEST} to resume; check the path, or start anew")
    if saved and not resume:
        raise InputError(f"{folder}: already holds a run; resume it, or choose another folder")
    for name in () if resume else (SETTINGS, VERSIONS, POLICY, CURVE, PLACEMENT, PICTURE):
        if os.path.exists(folder / name):  # noqa: PTH110
            raise InputError(f"{folder}: a run would overwrite its {name}; choose another folder")


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other trainers out."""
    remedy = "choose another folder"
    try:
        for part in ("checkpoints", "tensorboard"):
            (folder / part).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; {remedy}") from None
    with locked(folder / ".lock", folder, "a run is still training here; stop it first", remedy):
        yield


def evaluation_of(folder: Path, task: str, intent: Intent | None = None) -> dict[str, Any]:
    """What `evaluate` takes to judge an agent as a run is judged: under the run's own options."""
    settings = load_checkpoint(folder).run.settings
    chosen = gather(folder / SETTINGS, {}).task(task, intent)
    options = settings.model_dump(include={"objective", "grid", "order", "orientations"})
    return {
        "task": chosen.tier or chosen.design,
        "seed": EVALUATION_SEED,
        "intent": intent,
    } | options


def save_progress(checkpoint: Checkpoint, folder: Path, numbered: bool) -> None:
    if numbered:
        name = f"step-{checkpoint.run.steps:09d}.safetensors"
        save_checkpoint(checkpoint, folder / "checkpoints" / name)
    save_checkpoint(checkpoint, folder / LATEST)


PACKAGES = (
    "floorplan-env",
    "gymnasium",
    "numba",
    "numpy",
    "sb3-contrib",
    "stable-baselines3",
    "torch",
)
SAMPLES = {"list": 64, "grid": 8}  # behind a tier's placement


class RunOutputs:
    def __init__(self, folder: Path, task: Task, options: Options, run: Run, seeds: range) -> None:
        """`seeds` are those of the validation designs."""
        self._folder, self._task = folder, task
        self._options = options.model_copy(update=run.settings.model_dump())
        self._objective = run.settings.objective
        self._greedy = _greedy_mean(task, run, seeds)
        self._best: tuple[Rank, Placement] | None = None
        if run.steps and (folder / PLACEMENT).exists():
            self._offer(load_placement(folder / PLACEMENT, task.design))

    def begin(self, run: Run) -> None:
        versions = {"python": platform.python_version(), **{n: version(n) for n in PACKAGES}}
        about = {"task": run.task, "design_hash": run.design_hash, "platform": platform.platform()}
        about |= stated({"view": self._task.design.view, "intent": run.intent})
        text = dump("floorplan-versions", 1, {**about, "versions": versions})
        write_atomically(self._folder / VERSIONS, text.encode())
        self._options.save(self._folder / SETTINGS)

    def finish(self, run: Run) -> None:
        """The steps that were made replace the budget, so that the settings repeat the run."""
        made = self._options.model_copy(update={"steps": run.steps, "seconds": None})
        made.save(self._folder / SETTINGS)

    def watch(self, episodes: Episodes) -> None:
        """On one design, keep the best placement of these ended episodes if it is the best yet."""
        if self._task.tier is None:
            loss, index = episodes.best(self._objective)
            if self._best is None or loss < self._best[0]:
                self._keep(episodes.placement(index))

    def write(self, checkpoint: Checkpoint) -> None:
        run = checkpoint.run
        if self._task.tier:
            policy = LearnedPolicy(checkpoint, SAMPLES[run.settings.head])
            placer = as_placer(policy)
            self._keep(
                placer.place(self._task.design, objective=self._objective, seconds=None, seed=0)
            )
        if self._best:
            save_picture(self._best[1], self._folder / PICTURE)
        image = plot_curve(curve_of(checkpoint.arrays), run, self._greedy)
        write_atomically(self._folder / CURVE, image)
        save_checkpoint(checkpoint.for_play(), self._folder / POLICY)

    def _offer(self, placement: Placement) -> bool:
        loss = rank(placement, self._objective)
        if better := self._best is None or loss < self._best[0]:
            self._best = loss, placement
        return better

    def _keep(self, placement: Placement) -> None:
        if self._offer(placement):
            save_placement(placement, self._folder / PLACEMENT)


def _greedy_mean(task: Task, run: Run, seeds: range) -> tuple[float, float]:
    """Of the objective, and of being legal."""
    options = run.settings.model_dump(include={"grid", "order", "orientations"})
    greedy, objective = as_placer(GreedyPolicy(), **options), run.settings.objective
    results = [
        rank(greedy.place(design, objective=objective, seconds=None, seed=0), objective)
        for design in map(task.design_of, seeds)
    ]
    mean = METRICS[objective].loss(fmean(result.loss for result in results))  # its own inverse
    return mean, fmean(result.legal for result in results)


CURVE_ARRAY = "curve"
MOST_CURVE_POINTS = 2_048


def curve_of(arrays: dict[str, Array]) -> Array:
    """Rows of steps, then the mean objective and legality of sampled and deterministic episodes."""
    curve = arrays.get(CURVE_ARRAY, np.zeros((0, 5)))
    if curve.shape[1:] != (5,):
        raise InputError(
            f"the array {CURVE_ARRAY!r} has the shape {curve.shape}; use another checkpoint"
        )
    return curve


def extend_curve(curve: Array, run: Run, figures: dict[str, float]) -> Array:
    """A long run keeps every second update, then every fourth, and so on."""
    stride, objective = (
        1 << ((run.updates - 1) // MOST_CURVE_POINTS).bit_length(),
        run.settings.objective,
    )
    keys = (f"{group}/{key}" for key in (objective, "legal") for group in ("episode", "validation"))
    curve = np.vstack([curve, [run.steps, *(figures[key] for key in keys)]])
    kept: Array = curve[curve[:, 0] % (stride * (run.steps // run.updates)) == 0]
    return kept


def plot_curve(curve: Array, run: Run, greedy: tuple[float, float]) -> bytes:
    """`greedy` is its mean objective and legality. HPWL alone would flatter what is illegal."""
    figure = Figure(figsize=(8, 4.5), dpi=110, layout="constrained")
    axes, (steps, sampled, deterministic, sampled_legal, legal) = figure.subplots(), curve.T
    where = "" if run.design_hash else ", validation designs"
    dots = "." if len(steps) < 30 else ""
    label = _flagged("sampled, in training", sampled_legal.mean() if len(steps) else 1)
    axes.plot(steps, sampled, f"{dots}-", color="#a9c4e4", lw=1, label=label)
    axes.plot(steps, deterministic, f"{dots}-", color="#1f5fa8", label=f"deterministic{where}")
    if (bad := legal < 1).any():
        label = "illegal" if run.design_hash else "not all legal"
        axes.plot(steps[bad], deterministic[bad], "x", color="#c62828", ms=4, label=label)
    if run.design_hash and not bad.all():
        better = np.fmax if run.settings.objective == "score" else np.fmin
        kept = better.accumulate(np.where(bad, np.nan, deterministic))
        axes.step(steps, kept, where="post", color="#d9822b", lw=1.2, label="its best so far")
    label = _flagged(f"greedy{where}", greedy[1])
    axes.axhline(greedy[0], color="#555555", ls="--", lw=1, label=label)
    axes.set_title(run.task, parse_math=False)
    axes.set(xlabel="steps", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if run.settings.objective == "hpwl":
        axes.set_ylabel("HPWL (lower is better)")
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    elif run.settings.objective == "proxy":
        axes.set_ylabel("proxy cost (lower is better)")
    elif run.settings.objective == "timing":
        axes.set_ylabel("timing cost (lower is better)")
    else:
        axes.set_ylabel("score (higher is better)")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside lower center", ncols=3, fontsize="small")
    figure.savefig(image := io.BytesIO(), format="png")
    return image.getvalue()


def _flagged(label: str, legal: float) -> str:
    return label if legal == 1 else f"{label} ({1 - legal:.1%} illegal)"
