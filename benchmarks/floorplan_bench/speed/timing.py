"""Timing on a noisy machine: workloads take turns, and each round gives its own ratio."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

TURN_SECONDS = 0.1
_PER_SECOND = {"ms": 1e3, "us": 1e6, "µs": 1e6}


@dataclass(frozen=True)
class Workload:
    """Something to time: `run` does `work` units, after an untimed `prepare`."""

    run: Callable[[], object]
    work: int
    prepare: Callable[[], object] = lambda: None


def seconds_per_unit(
    workloads: dict[str, Workload], rounds: int, turn_seconds: float = TURN_SECONDS
) -> dict[str, list[float]]:
    """Each workload's time for a unit of work in every round, after one round to warm up."""
    times: dict[str, list[float]] = {name: [] for name in workloads}
    for _ in range(rounds + 1):
        for name, workload in workloads.items():
            spent = 0.0
            done = 0
            while spent < turn_seconds:
                workload.prepare()
                start = time.perf_counter()
                workload.run()
                spent += time.perf_counter() - start
                done += workload.work
            times[name].append(spent / done)
    return {name: values[1:] for name, values in times.items()}


def ratios(above: list[float], below: list[float]) -> list[float]:
    return [a / b for a, b in zip(above, below, strict=True)]


@dataclass(frozen=True)
class Measure:
    """One figure of the report, with a sample from each round."""

    key: str
    label: str
    samples: list[float]
    unit: str = "x"

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def summary(self) -> dict[str, Any]:
        spread = {"median": self.median, "lowest": min(self.samples), "highest": max(self.samples)}
        return {"label": self.label, "unit": self.unit, **spread}


def duration(key: str, label: str, seconds: list[float], unit: str) -> Measure:
    return Measure(key, label, [_PER_SECOND[unit] * value for value in seconds], unit)


def rate(key: str, label: str, seconds: list[float], unit: str = "steps/s") -> Measure:
    return Measure(key, label, [1 / value for value in seconds], unit)
