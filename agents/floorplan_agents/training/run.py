"""A training run, from its options to its last checkpoint.

`train` checks its input, sets the run up, and repeats `Trainer.update` until the budget is spent.
`start.py` finds what it starts from, and `trainers.py` makes each update. `ppo.py` holds the
learning algorithm, `experience.py` its designs and rewards, and `soap.py` its optimiser.
`folder.py` has the files that a run writes, and `validation.py` judges a run on a set of designs.
"""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from floorplan_agents.deadline import clock
from floorplan_agents.learned.checkpoint import Checkpoint
from floorplan_agents.placing import check_worth_placing
from floorplan_agents.task import TaskSet, TaskSource, sources_of
from floorplan_agents.training.folder import SETTINGS, check_folder, default_folder
from floorplan_agents.training.options import TrainingOptions, gather
from floorplan_agents.training.start import (
    RunTasks,
    load_to_resume,
    new_run,
    run_name,
    starting_point,
)
from floorplan_agents.training.trainers import SetTrainer, TaskTrainer, Trainer
from floorplan_env import Design, Intent, Placement
from floorplan_env.files import StrPath, as_path
from floorplan_env.model.feasibility import check_fits

OUTPUT_SECONDS = 30.0  # between two writings of the pictures
REUSED_BYTES = 31 * 2**20


@dataclass(frozen=True)
class Update:
    """Where a run stands. `figures` are the last update's TensorBoard scalars, if it had one."""

    folder: Path
    steps: int
    share_done: float
    figures: dict[str, float]


def train(
    task: TaskSource,
    out: StrPath | None = None,
    *,
    held_out: TaskSource | None = None,
    config: StrPath | None = None,
    resume: bool = False,
    progress: Callable[[Update], None] | None = None,
    intent: Intent | None = None,
    **options: Any,
) -> Path:
    """Train on a tier's generated designs, on one design or on a set, and give the run's folder.

    A set is a list of designs and families, or one family that is no tier. A family has a new
    design for each seed: a tier, `soc`, `chip`, `chip::100` or `chip::20-100` by its macros. A set
    is played on the exact short list of `Design-v1`, as is any task with `exact` or `held_out`. Its
    members take turns and count alike, whatever their sizes. Each has its usual order, and the
    objective is the one that suits them all, or else `hpwl`.

    `held_out` designs and families are never trained on, and never choose the weights: the run
    learns the same with any others. They are played beside greedy at each validation, which comes
    every few updates so that it takes about a sixth of the steps.

    `options` are those of `floorplan train` and the training settings, and win over those in the
    TOML file `config`. Without an order, a real design gets the order, grid and orientations under
    which greedy does best. A `start` checkpoint brings its head and width, and unless they are
    given, its objective, order and orientations, and on its own design its grid. One that was
    trained with `exact` brings that too.

    It stops once the run has `steps` steps in all, or after `seconds` of this call. With neither,
    it stops at a million steps. On one machine and thread count, the same settings and steps give
    the same checkpoint, byte for byte, however often the run was resumed.

    A resumed run takes what is not given from its own settings file, but for `intent` and any
    held-out `Design` objects, which must be given again. It may change `steps`, `seconds`,
    `device`, `threads` and `checkpoint_every`. To resume from a numbered checkpoint, copy it into a
    new folder as `checkpoint.safetensors`.

    Training draws design seeds from 2^32 to 2^62. The curve's 32 validation designs, or 8 for the
    grid head, start at 2^63. So an evaluation's seeds are never seen.
    """
    if isinstance(options.get("start"), os.PathLike):
        options["start"] = os.fspath(options["start"])
    if held_out is not None and not any(isinstance(one, Design) for one in sources_of(held_out)):
        options["held_out"] = sources_of(held_out)
        held_out = None
    asked = gather(None if config is None else as_path(config), options)
    asked, trained, folder = _resolve(task, out, asked, resume, intent)
    tasks = RunTasks(trained, asked.held_out_tasks(held_out, intent))
    tasks.held_out.check_apart_from(trained)
    if len(trained.tasks) == 1 and not tasks.held_out.tasks:
        asked.check_alone(tasks.first)
    objective = asked.objective if "objective" in asked.model_fields_set else None
    for one in (*trained.tasks, *tasks.held_out.tasks):
        if not resume:
            check_worth_placing(one.design, objective)
        check_fits(Placement(one.design, {}))

    with ExitStack() as cleanup:
        prepare_process(cleanup)
        trainer = _trainer(tasks, asked, folder, resume, cleanup)
        started = clock()
        written = started
        update_seconds = 0.0
        figures: dict[str, float] = {}
        try:
            while True:
                steps = trainer.checkpoint.run.steps
                # Stop at the end of the update that is nearest to the budget, before or after it.
                seconds = clock() - started + update_seconds / 2 if figures else 0.0
                share = asked.share_done(steps, seconds)
                if progress:
                    progress(Update(folder, steps, share, figures))
                if share >= 1:
                    break
                if clock() - written > OUTPUT_SECONDS:
                    trainer.write_outputs(is_last=False)
                    written = clock()
                update_started = clock()
                figures = trainer.update()
                update_seconds = clock() - update_started
        except KeyboardInterrupt:
            trainer.write_outputs(is_last=True)
            raise
        trainer.write_outputs(is_last=True)
        trainer.record.finish(trainer.checkpoint.run)
    return folder


def _resolve(
    source: TaskSource,
    out: StrPath | None,
    asked: TrainingOptions,
    resume: bool,
    intent: Intent | None,
) -> tuple[TrainingOptions, TaskSet, Path]:
    """A run's options, task and folder. A resumed run's options are filled in from its folder."""
    task = None
    given_shaping = asked.shaping()
    if out is None:
        task = asked.tasks(source, intent)
        name = run_name(task)
        out = default_folder(f"{name}_reference" if asked.reference else name, resume)
    folder = as_path(out)
    check_folder(folder, resume)
    if resume and (folder / SETTINGS).exists():
        given = asked.model_dump(exclude_unset=True) | {"reference": asked.reference}
        asked = gather(folder / SETTINGS, given)
    if task is None or asked.shaping() != given_shaping:
        task = asked.tasks(source, intent)
    return asked, task, folder


def prepare_process(cleanup: ExitStack) -> None:
    """Keep torch and NumPy to one thread until `cleanup` closes, as the learner has its own."""
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it hands
    # them back to the system, and each minibatch would fault its pages in anew.
    np.empty(REUSED_BYTES, np.uint8)
    cleanup.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(1)
    cleanup.enter_context(threadpool_limits(1, "blas"))  # NumPy's idle threads would spin


def _trainer(
    tasks: RunTasks, options: TrainingOptions, folder: Path, resume: bool, cleanup: ExitStack
) -> Trainer:
    """Set up a new run or a resumed one. `start` has the weights that it begins with, if any."""
    start: Checkpoint | None
    if resume:
        start = load_to_resume(folder, tasks, options.settings())
        run = start.run
    else:
        settings, start = starting_point(tasks, options.settings())
        run = new_run(tasks, settings)
    kind = SetTrainer if run.designs else TaskTrainer
    trainer = kind(tasks, run.settings, options, folder, cleanup)
    trainer.begin(run, start, resume)
    return trainer
