"""What a trained policy does with a budget in seconds: it drafts, samples, and then rips up."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from floorplan_agents.deadline import Deadline
from floorplan_agents.drafting import best_drafts
from floorplan_agents.protocols import Interrupted, Progress
from floorplan_env import Design, Placement
from floorplan_env.measures import rank

# Shares of the budget, by which each stage ends.
DRAFTING_END = 0.35
SAMPLING_END = 0.45
SAMPLES = 8  # episodes in a batch, after the first
LEAST_RIPUP_SECONDS = 100e-6  # for each macro. In less, it would hardly have begun

# From a draft, a seed, a number of episodes and a deadline, the best episode's placement.
Sampler = Callable[[Placement, int, int, Deadline], Placement]


def search(
    sample: Sampler,
    design: Design,
    objective: str,
    seed: int,
    deadline: Deadline,
    rivals: list[Placement],
    progress: Progress | None = None,
) -> Placement:
    """The best of some drafts and `rivals`, played again while that improves it, then refined.

    Ctrl-C raises `Interrupted`, which holds the best so far, once there is a draft.
    """
    from floorplan_agents.ripup import RipUpPlacer  # Numba is slow to load

    def report(note: str) -> None:
        if progress:
            progress(min(deadline.used, 1.0), note)

    drafts = best_drafts(design, objective, seed, deadline, DRAFTING_END)
    best = next(drafts)
    try:
        for better in drafts:
            best = better
            report("drafting")
        if rivals:
            best = min(best, *rivals, key=partial(rank, objective=objective))
        for better in _replays(sample, best, objective, seed, deadline.at(SAMPLING_END)):
            best = better
            report("sampling")
        if deadline.left < LEAST_RIPUP_SECONDS * len(design.macros):
            return best
        ripup = RipUpPlacer(progress=lambda _, note: report(note))
        return ripup.place(
            design, objective=objective, seconds=deadline.budget, seed=seed, start=best
        )
    except Interrupted:
        raise
    except KeyboardInterrupt:
        raise Interrupted(best) from None


def _replays(
    sample: Sampler, best: Placement, objective: str, seed: int, deadline: Deadline
) -> Iterator[Placement]:
    """Ever better placements. Each is the best of a batch, which has the last as its draft."""
    best_rank = rank(best, objective)
    took = 0.0
    for number in count():
        began = deadline.elapsed
        if deadline.left <= took:
            return
        played = sample(best, seed + number, SAMPLES if number else 1, deadline)
        if (played_rank := rank(played, objective)) >= best_rank:
            return
        best = played
        best_rank = played_rank
        took = deadline.elapsed - began
        yield best
