"""The shipped policies on unseen designs, between greedy and the annealer."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from floorplan_agents import as_placer, evaluate, load_agent
from floorplan_agents.task import EVALUATION_SEED

SAMPLES = 64
_Z_95 = statistics.NormalDist().inv_cdf(0.975)


def compare(tier: str, episodes: int, seconds: float) -> list[dict[str, Any]]:
    """A row for each agent. Its lead over greedy is paired design by design."""
    agents = {
        "greedy": load_agent("greedy"),
        "pretrained --no-draft": as_placer(load_agent("pretrained"), draft=False),
        "greedy --draft": as_placer(load_agent("greedy"), draft=True),
        "pretrained": load_agent("pretrained"),
        f"best of {SAMPLES}": load_agent("pretrained", samples=SAMPLES),
        "anneal": load_agent("anneal"),
    }
    results = {
        name: evaluate(
            agent,
            tier,
            episodes=episodes,
            seed=EVALUATION_SEED,
            seconds=seconds if name == "anneal" else None,
        )
        for name, agent in agents.items()
    }
    scores = {name: [one.score for one in result.grades] for name, result in results.items()}
    gap = results["anneal"].mean_score - results["greedy"].mean_score
    rows = []
    for name, result in results.items():
        lead, margin = paired_lead(scores[name], scores["greedy"])
        rows.append(
            {
                "tier": tier,
                "agent": name,
                "legal": sum(one.legal for one in result.grades),
                "mean_score": result.mean_score,
                "lead": lead,
                "margin": margin,
                "gap_closed": lead / gap if gap > 0 else None,
            }
        )
    return rows


def paired_lead(ours: Sequence[float], theirs: Sequence[float]) -> tuple[float, float]:
    """The mean difference, and half the width of its 95% interval by the normal approximation."""
    leads = [a - b for a, b in zip(ours, theirs, strict=True)]
    return statistics.fmean(leads), _Z_95 * statistics.stdev(leads) / math.sqrt(len(leads))
