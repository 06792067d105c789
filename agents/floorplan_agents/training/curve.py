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
    """Rows of steps, then the mean objective and legality of sampled and deterministic episodes."""
    curve = arrays.get(NAME, np.zeros((0, 5)))
    if curve.shape[1:] != (5,):
        raise InputError(f"the array {NAME!r} has the shape {curve.shape}; use another checkpoint")
    return curve


def extended(curve: Array, run: Run, figures: dict[str, float]) -> Array:
    """A long run keeps every second update, then every fourth, and so on."""
    stride, objective = 1 << ((run.updates - 1) // MOST_POINTS).bit_length(), run.settings.objective
    keys = (f"{group}/{key}" for key in (objective, "legal") for group in ("episode", "validation"))
    curve = np.vstack([curve, [run.steps, *(figures[key] for key in keys)]])
    kept: Array = curve[curve[:, 0] % (stride * (run.steps // run.updates)) == 0]
    return kept


def picture(curve: Array, run: Run, greedy: tuple[float, float]) -> bytes:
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
