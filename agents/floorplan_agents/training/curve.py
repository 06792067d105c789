"""The learning curve. It lives in the checkpoint, so that the two always agree."""

import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, StrMethodFormatter

from floorplan_agents.learned.checkpoint import Run
from floorplan_env.errors import InputError
from floorplan_env.kernels.layout import Array

NAME = "curve"
MOST_POINTS = 2_048


def curve_of(arrays: dict[str, Array]) -> Array:
    """Rows of steps, and the objective's mean in the sampled and in the deterministic episodes."""
    curve = arrays.get(NAME, np.zeros((0, 3)))
    if curve.shape[1:] != (3,):
        raise InputError(f"the array {NAME!r} has the shape {curve.shape}; use another checkpoint")
    return curve


def extended(curve: Array, run: Run, figures: dict[str, float]) -> Array:
    """A long run keeps every second update, then every fourth, and so on."""
    stride, objective = 1 << ((run.updates - 1) // MOST_POINTS).bit_length(), run.settings.objective
    point = run.steps, figures[f"episode/{objective}"], figures[f"validation/{objective}"]
    curve = np.vstack([curve, point])
    kept: Array = curve[curve[:, 0] % (stride * (run.steps // run.updates)) == 0]
    return kept


def picture(curve: Array, run: Run, greedy: float) -> bytes:
    figure = Figure(figsize=(8, 4.5), dpi=110, layout="constrained")
    axes, (steps, sampled, deterministic) = figure.subplots(), curve.T
    where = "" if run.design_hash else ", validation designs"
    dots = "." if len(steps) < 30 else ""
    axes.plot(steps, sampled, f"{dots}-", color="#a9c4e4", lw=1, label="sampled, in training")
    axes.plot(steps, deterministic, f"{dots}-", color="#1f5fa8", label=f"deterministic{where}")
    axes.axhline(greedy, color="#555555", ls="--", lw=1, label=f"greedy{where}")
    axes.set_title(run.task, parse_math=False)
    axes.set(xlabel="steps", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if run.settings.objective == "hpwl":
        axes.set_ylabel("HPWL (lower is better)")
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    else:
        axes.set_ylabel("score (higher is better)")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(image := io.BytesIO(), format="png")
    return image.getvalue()
