"""How the time and memory to read a Bookshelf placement set grow with its size."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

import numpy as np

import floorplan_env as fe

T = TypeVar("T")

GROWTH = 10  # the large set has this many times the cells of the small one
ROW_HEIGHT = 12
MACRO_SIDE = 240
CELLS_PER_MACRO = 1_000
PADS = 64
UTILISATION = 0.6


class ReadingCost(NamedTuple):
    cells: int
    view: str
    file_bytes: int
    seconds: float
    memory_bytes: int  # by which the read raised the process's peak


class Growth(NamedTuple):
    """The large read over the small one. A very small one may not raise the peak at all."""

    time: float
    memory: float | None


def write_set(folder: Path, cells: int, seed: int = 0) -> Path:
    """A set like ISPD 2005's: a net for each cell, mostly to its neighbours, and 4 pins a net."""
    rng = np.random.default_rng(seed)
    macros = max(2, cells // CELLS_PER_MACRO)
    widths = rng.integers(4, 24, cells).tolist()
    count = cells + macros + PADS
    area = sum(widths) * ROW_HEIGHT + macros * MACRO_SIDE**2
    rows = math.ceil(math.sqrt(area / UTILISATION) / ROW_HEIGHT)
    side = rows * ROW_HEIGHT
    across = math.isqrt(macros - 1) + 1  # macros stand on a square lattice

    def nodes() -> Iterator[str]:
        yield f"NumNodes : {count}\nNumTerminals : {macros + PADS}\n"
        yield from (f"\to{i}\t{width}\t{ROW_HEIGHT}\n" for i, width in enumerate(widths))
        yield from (
            f"\to{cells + i}\t{MACRO_SIDE}\t{MACRO_SIDE}\tterminal\n" for i in range(macros)
        )
        yield from (f"\to{count - PADS + i}\t1\t1\tterminal\n" for i in range(PADS))

    def pl() -> Iterator[str]:
        yield from (f"o{i}\t0\t0\t: N\n" for i in range(cells))
        fixed = [(i % across * side // across, i // across * side // across) for i in range(macros)]
        fixed += [(-1, i * side // PADS) for i in range(PADS)]
        yield from (f"o{i}\t{x}\t{y}\t: N /FIXED\n" for i, (x, y) in enumerate(fixed, cells))

    def scl() -> Iterator[str]:
        yield f"NumRows : {rows}\n"
        for y in range(0, side, ROW_HEIGHT):
            yield f"CoreRow Horizontal\n Coordinate : {y}\n Height : {ROW_HEIGHT}\n"
            yield f" Sitespacing : 1\n SubrowOrigin : 0 NumSites : {side}\nEnd\n"

    files = {"nodes": nodes(), "nets": _nets(rng, cells, count), "pl": pl(), "scl": scl()}
    for kind, lines in files.items():
        with (folder / f"set.{kind}").open("w", encoding="utf-8") as stream:
            stream.write(f"UCLA {kind} 1.0\n")
            stream.writelines(lines)
    aux = folder / "set.aux"
    aux.write_text(f"RowBasedPlacement : {' '.join(f'set.{kind}' for kind in files)}\n", "utf-8")
    return aux


def _nets(rng: np.random.Generator, cells: int, count: int) -> Iterator[str]:
    """The lines of a `.nets` file, in which each cell drives one net.

    Cells stand on a square lattice, and a net's reach over it has a long tail. One pin in a hundred
    is on a macro or a pad, and a quarter of those have a second such pin beside them.
    """
    degrees = 1 + rng.geometric(1 / 3, cells)
    driver = np.repeat(np.arange(cells), degrees)
    dx, dy = np.rint(2 * rng.standard_t(2, (2, len(driver)))).astype(np.int64)
    node = (driver + dx + dy * math.isqrt(cells)) % cells
    on_fixed = rng.random(len(node)) < 0.01
    node[on_fixed] = cells + driver[on_fixed] * (count - cells) // cells
    node[np.cumsum(degrees) - degrees] = np.arange(cells)
    on_two = np.flatnonzero(on_fixed[:-1] & (driver[1:] == driver[:-1]))[::4] + 1
    node[on_two] = rng.integers(cells, count, len(on_two))

    offsets = [f"{x / 2:.6f}\t{y / 2:.6f}" for x in range(-4, 4) for y in range(-8, 8)]
    pins = zip(node.tolist(), rng.integers(len(offsets), size=len(node)).tolist(), strict=True)
    yield f"NumNets : {cells}\nNumPins : {len(node)}\n"
    for net, degree in enumerate(degrees.tolist()):
        yield f"NetDegree : {degree} n{net}\n"
        for rank, (pin, offset) in zip(range(degree), pins, strict=False):
            yield f"\to{pin}\t{'I' if rank else 'O'} : {offsets[offset]}\n"


def measure(cells: int, views: list[str], rounds: int) -> Iterator[ReadingCost]:
    """Each view's quickest read of a generated set. Every read has a new process and no cache."""
    with TemporaryDirectory(prefix="floorplan-") as folder:
        # A child's peak memory starts at its parent's, so the parent must not grow.
        aux = _in_new_process(write_set, Path(folder), cells)
        size = sum(path.stat().st_size for path in aux.parent.iterdir())
        for view in views:
            seconds, memory = min(_in_new_process(_read, aux, view) for _ in range(rounds))
            yield ReadingCost(cells, view, size, seconds, memory)


def _in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _read(aux: Path, view: str) -> tuple[float, int]:
    with TemporaryDirectory(dir=aux.parent) as folder:
        os.environ["FLOORPLAN_CACHE"] = folder
        fe.load_design(write_set(Path(folder), 100), view=view)  # imports are not reading
        before = _peak_memory()
        start = time.perf_counter()
        fe.load_design(aux, view=view)
        return time.perf_counter() - start, _peak_memory() - before


def _peak_memory() -> int:
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def growth(small: ReadingCost, large: ReadingCost) -> Growth:
    memory = large.memory_bytes / small.memory_bytes if small.memory_bytes else None
    return Growth(large.seconds / small.seconds, memory)
