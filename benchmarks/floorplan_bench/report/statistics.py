"""The interquartile mean and its stratified bootstrap interval, after Agarwal et al. (2021)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES, SEED = 10_000, 0


def iqm(values: Sequence[float]) -> float:
    """The mean without the lowest and the highest quarter, each rounded down.

    >>> iqm([0, 2, 4, 100]), iqm([0, 2, 100])
    (3.0, 34.0)
    """
    return float(_trimmed(values))


def interval(strata: Sequence[Sequence[float]]) -> tuple[float, float] | None:
    """The 95% percentile interval of the pooled `iqm`, resampling within each stratum.

    A stratum of one value says nothing of its spread, and then there is no interval.
    """
    if min(map(len, strata)) < 2:
        return None
    rng = np.random.default_rng(SEED)
    resamples = np.hstack([rng.choice(values, (RESAMPLES, len(values))) for values in strata])
    low, high = np.percentile(_trimmed(resamples), [2.5, 97.5])
    return float(low), float(high)


def _trimmed(values: ArrayLike) -> NDArray[np.float64]:
    ordered = np.sort(values)
    count = ordered.shape[-1]
    return np.asarray(ordered[..., count // 4 : count - count // 4].mean(axis=-1))
