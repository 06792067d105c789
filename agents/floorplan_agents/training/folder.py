"""A run's folder: its checkpoints, settings, best placement and learning curve."""

import io
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from floorplan_agents.baselines import GreedyPolicy
from floorplan_agents.env_options import DRAFTED_LIST, EXACT_LIST
from floorplan_agents.evaluation import evaluate
from floorplan_agents.learned.checkpoint import (
    LATEST,
    Checkpoint,
    Run,
    load_checkpoint,
    save_checkpoint,
)
from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.policy import LearnedPolicy
from floorplan_agents.learned.settings import ACTION_OPTIONS
from floorplan_agents.locks import locked
from floorplan_agents.protocols import EnvOptions
from floorplan_agents.rollout import as_placer
from floorplan_agents.task import EVALUATION_SEED, Task
from floorplan_agents.training.options import TrainingOptions, gather
from floorplan_env import Design, Intent, Placement, load_placement, save_placement
from floorplan_env.drawing import save_picture
from floorplan_env.envs.options import without_none
from floorplan_env.errors import InputError
from floorplan_env.files import exists, write_atomically
from floorplan_env.formats.document import dump
from floorplan_env.kernels.records import Array
from floorplan_env.measures import Rank, for_kernels, rank
from floorplan_env.outputs import check_outside_workspace

RUNS = Path("runs")
SETTINGS = "settings.toml"
VERSIONS = "versions.json"
POLICY = "policy.safetensors"
CURVE = "curve.png"
PLACEMENT = "placement.json"
PICTURE = "placement.png"
PLACEMENTS = "placements"  # a folder, of a run on a set


def file_stem(name: str) -> str:
    return re.sub(r"[^\w.]+", "_", name)[:80]


def default_folder(task: str, resume: bool) -> Path:
    """`runs/TASK-N`: the next one free, or the last one with a checkpoint."""
    stem = file_stem(task)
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
    """Refuse to resume where there is no run, or to start one over other files."""
    check_outside_workspace(folder / PLACEMENT)
    saved = exists(folder / LATEST)
    if resume and not saved:
        raise InputError(f"{folder}: holds no {LATEST} to resume; check the path, or start anew")
    if saved and not resume:
        raise InputError(f"{folder}: already holds a run; resume it, or choose another folder")
    for name in () if resume else (SETTINGS, VERSIONS, POLICY, CURVE, PLACEMENT, PICTURE):
        if exists(folder / name):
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
    return {
        "task": chosen.family or chosen.design,
        **(chosen.shaping if chosen.family else {}),
        # One design is learned against the draft of seed 0, which `place` also takes by default.
        "seed": 0 if settings.draft and not chosen.family else EVALUATION_SEED,
        "intent": intent,
        "objective": settings.objective,
        **settings.action_options(),
    }


def compare_with_baselines(
    folder: Path,
    task: str,
    intent: Intent | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, dict[str, Any]]:
    """The evaluation summaries of a run's policy, as `trained`, and of `greedy` and `random`.

    With a draft, those two have none, and `greedy --draft` has the policy's.
    """
    options = evaluation_of(folder, task, intent)
    options["progress"] = progress
    summaries = {"trained": evaluate(folder, **options).summary()}
    if options.get("draft"):
        summaries["greedy --draft"] = evaluate("greedy", **options).summary()
        options = {name: options[name] for name in options.keys() - DRAFTED_LIST.keys()}
    greedy = evaluate("greedy", **options)
    if isinstance(options["task"], Design) and not greedy.legal_rate:
        # Left to choose its own options, greedy can also pack for the score, which the run cannot.
        problem = {name: value for name, value in options.items() if name not in ACTION_OPTIONS}
        greedy = evaluate("greedy", **problem)
    random = evaluate("random", **options)
    return summaries | {"greedy": greedy.summary(), "random": random.summary()}


def save_progress(checkpoint: Checkpoint, folder: Path, numbered: bool) -> None:
    """Replace the latest checkpoint. A `numbered` one is also kept for good."""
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
SAMPLES = {"list": 64, "grid": 8}  # episodes, of which a tier's placement is the best


class Baseline(NamedTuple):
    """Greedy's results on the validation designs."""

    mean: float  # of the objective
    legal_rate: float


class RunRecord:
    """Writes what repeats a run: its settings and its packages' versions."""

    def __init__(self, folder: Path, options: TrainingOptions, run: Run, view: str | None) -> None:
        self._folder = folder
        self._options = options.model_copy(update=run.settings.model_dump())
        self._view = view

    def begin(self, run: Run) -> None:
        versions = {"python": platform.python_version(), **{n: version(n) for n in PACKAGES}}
        about = {"task": run.task, "design_hash": run.design_hash, "platform": platform.platform()}
        about |= without_none({"view": self._view, "intent": run.intent})
        text = dump("floorplan-versions", 1, {**about, "versions": versions})
        write_atomically(self._folder / VERSIONS, text.encode())
        self._options.save(self._folder / SETTINGS)

    def finish(self, run: Run) -> None:
        """The steps that were made replace the budget, so that the settings repeat the run."""
        made = self._options.model_copy(update={"steps": run.steps, "seconds": None})
        made.save(self._folder / SETTINGS)


class RunOutputs:
    """Writes the policy, the curve and the best placement of a run on a tier or on one design."""

    def __init__(self, folder: Path, task: Task, run: Run, validation_seeds: range) -> None:
        self._folder = folder
        self._task = task
        self._objective = run.settings.objective
        self._greedy = _greedy_baseline(task, run, validation_seeds)
        self._best_rank: Rank | None = None
        self._best: Placement | None = None
        if run.steps and (folder / PLACEMENT).exists():
            self._best = load_placement(folder / PLACEMENT, task.design)
            self._best_rank = rank(self._best, self._objective)

    def keep_best_of(self, episodes: Episodes) -> None:
        """On one design, save the best placement of these ended episodes if it is the best yet."""
        if self._task.tier is None:
            estimate, index = episodes.best(self._objective)
            if self._best_rank is None or estimate < self._best_rank:
                self._keep_if_best(episodes.placement(index))

    def write(self, checkpoint: Checkpoint) -> None:
        """Write the pictures, and the policy without what only resuming needs."""
        run = checkpoint.run
        if self._task.tier:
            placer = as_placer(LearnedPolicy(checkpoint, SAMPLES[run.settings.head]))
            self._keep_if_best(
                placer.place(self._task.design, objective=self._objective, seconds=None, seed=0)
            )
        if self._best is not None:
            save_picture(self._best, self._folder / PICTURE)
        image = plot_curve(curve_of(checkpoint.arrays), run, self._greedy)
        write_atomically(self._folder / CURVE, image)
        save_checkpoint(checkpoint.for_play(), self._folder / POLICY)

    def _keep_if_best(self, placement: Placement) -> None:
        own_rank = rank(placement, self._objective)
        if self._best_rank is None or own_rank < self._best_rank:
            self._best_rank = own_rank
            self._best = placement
            save_placement(placement, self._folder / PLACEMENT)


def _greedy_baseline(task: Task, run: Run, seeds: range) -> Baseline:
    """Greedy's options are chosen as in `compare_with_baselines`."""
    objective = run.settings.objective

    def ranks_under(options: EnvOptions) -> list[Rank]:
        greedy = as_placer(GreedyPolicy(), **options)
        return [
            rank(greedy.place(design, objective=objective, seconds=None, seed=0), objective)
            for design in map(task.design_of, seeds)
        ]

    ranks = ranks_under(run.settings.action_options())
    if task.tier is None and not ranks[0].legal:
        ranks = ranks_under(EXACT_LIST if run.settings.exact else {})
    mean = run.settings.metric.loss(fmean(one.loss for one in ranks))  # `loss` undoes itself
    return Baseline(mean, fmean(one.legal for one in ranks))


# The learning curve is an array of the checkpoint, so that the two always agree.
CURVE_ARRAY = "curve"
MOST_CURVE_POINTS = 2_048


class CurveColumns(NamedTuple):
    """After each update: the mean objective and the legal rate of two batches of episodes."""

    steps: Array
    sampled: Array  # the training episodes
    deterministic: Array  # the validation episodes
    sampled_legal: Array
    deterministic_legal: Array


def stored_curve(arrays: dict[str, Array], name: str, columns: int) -> Array:
    """A checkpoint's array of that name, which has no rows if it is missing."""
    curve = arrays.get(name, np.zeros((0, columns)))
    if curve.shape[1:] != (columns,):
        raise InputError(f"the array {name!r} has the shape {curve.shape}; use another checkpoint")
    return curve


def curve_of(arrays: dict[str, Array]) -> Array:
    """A checkpoint's learning curve, with `CurveColumns` in each row."""
    return stored_curve(arrays, CURVE_ARRAY, len(CurveColumns._fields))


def extend_curve(curve: Array, run: Run, figures: dict[str, float]) -> Array:
    """Add an update's row. A long run keeps every second row, then every fourth, and so on."""
    base, _ = for_kernels(run.settings.objective)
    signed = run.settings.metric.loss
    groups = "episode", "validation"
    values = [figures[f"{g}/{base}"] + signed(figures.get(f"{g}/terms", 0.0)) for g in groups]
    curve = np.vstack([curve, [run.steps, *values, *(figures[f"{g}/legal"] for g in groups)]])
    stride = 1 << ((run.updates - 1) // MOST_CURVE_POINTS).bit_length()
    steps_per_update = run.steps // run.updates
    kept: Array = curve[CurveColumns(*curve.T).steps % (stride * steps_per_update) == 0]
    return kept


def plot_curve(curve: Array, run: Run, greedy: Baseline) -> bytes:
    """The curve as a PNG. Illegal results are marked, as their objective may look the better."""
    figure = Figure(figsize=(8, 4.5), dpi=110, layout="constrained")
    axes = figure.subplots()
    steps, sampled, deterministic, sampled_legal, deterministic_legal = CurveColumns(*curve.T)
    metric = run.settings.metric
    where = "" if run.design_hash else ", validation designs"
    style = ".-" if len(steps) < 30 else "-"

    label = _with_illegal_share("sampled, in training", sampled_legal.mean() if len(steps) else 1)
    axes.plot(steps, sampled, style, color="#a9c4e4", lw=1, label=label)
    axes.plot(steps, deterministic, style, color="#1f5fa8", label=f"deterministic{where}")
    illegal = deterministic_legal < 1
    if illegal.any():
        label = "illegal" if run.design_hash else "not all legal"
        axes.plot(steps[illegal], deterministic[illegal], "x", color="#c62828", ms=4, label=label)
    if run.design_hash and not illegal.all():
        better = np.fmax if metric.higher_is_better else np.fmin
        best = better.accumulate(np.where(illegal, np.nan, deterministic))
        axes.step(steps, best, where="post", color="#d9822b", lw=1.2, label="its best so far")
    flag = " --draft" if run.settings.draft else ""
    label = _with_illegal_share(f"greedy{flag}{where}", greedy.legal_rate)
    axes.axhline(greedy.mean, color="#555555", ls="--", lw=1, label=label)

    axes.set_title(run.task, parse_math=False)
    direction = "higher" if metric.higher_is_better else "lower"
    axes.set(ylabel=f"{metric.label} ({direction} is better)")
    axes.yaxis.set_major_formatter(lambda value, _: f"{round(value, 10):z,.10g}")
    style_curve(axes)
    figure.legend(frameon=False, loc="outside lower center", ncols=3, fontsize="small")
    return png_of(figure)


def style_curve(axes: Axes) -> None:
    axes.set(xlabel="steps", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def png_of(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()


def _with_illegal_share(label: str, legal_rate: float) -> str:
    return label if legal_rate == 1 else f"{label} ({1 - legal_rate:.1%} illegal)"
