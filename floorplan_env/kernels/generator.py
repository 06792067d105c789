"""Generated designs, from SplitMix64 in integers, so that a seed means the same everywhere."""

from itertools import accumulate, pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np

from floorplan_env.kernels.jit import kernel, signed
from floorplan_env.kernels.records import Array, Record, Source
from floorplan_env.kernels.simd import short_loops
from floorplan_env.model.design import Design
from floorplan_env.model.tiers import Tier, macro_name

U = np.uint64
GOLDEN = U(0x9E3779B97F4A7C15)
FIRST_DRAWN_SEED = U(2**32)


@kernel
def mix(state: np.uint64) -> np.uint64:
    state = (state ^ (state >> U(30))) * U(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> U(27))) * U(0x94D049BB133111EB)
    return state ^ (state >> U(31))


@kernel
def below(state: np.uint64, count: int) -> tuple[np.uint64, int]:
    """The next state, and a number from 0 to `count - 1`."""
    state = state + GOLDEN
    return state, signed(((mix(state) >> U(32)) * U(count)) >> U(32))


@kernel
def drawn_seed(stream: np.uint64) -> np.uint64:
    return FIRST_DRAWN_SEED + (mix(stream) >> U(2))


@kernel
def draw_design_seed(episode: Record) -> None:
    episode.stream = episode.stream + GOLDEN
    episode.design_seed = drawn_seed(episode.stream)


def next_design_seed(stream: int) -> tuple[int, int]:
    """`draw_design_seed` for Python: the stream's next state, and the seed."""
    stream = (stream + int(GOLDEN)) % 2**64
    with np.errstate(over="ignore"):
        return stream, int(drawn_seed(U(stream)))


@kernel
def generate(seed: np.uint64, size_ranges: Array, source: Source) -> None:
    """Redraw the macros' sizes, and the macro of every link. Nets keep their degrees."""
    short_loops()
    macros, nets, links = source
    count = len(macros)
    least_width = size_ranges[0]
    most_width = size_ranges[1]
    least_height = size_ranges[2]
    most_height = size_ranges[3]
    state = mix(mix(seed) + U(count))
    for m in range(count):
        state, width = below(state, most_width - least_width + 1)
        state, height = below(state, most_height - least_height + 1)
        macro = macros[m]
        macro.width = least_width + width
        macro.height = least_height + height
        macro.area = macro.width * macro.height
        macro.links = 1

    # Shuffle one link for each macro among links still open, so that no macro is left out.
    for i in range(len(links)):
        state, j = below(state, i + 1)
        links[i].macro = links[j].macro
        links[j].macro = min(i, count)

    for n in range(len(nets)):
        first, stop = nets[n].first, nets[n].stop
        for i in range(first, stop):
            while links[i].macro == count:
                state, candidate = below(state, count)
                is_on_net = False
                for k in range(first, stop):
                    is_on_net |= links[k].macro == candidate
                if not is_on_net:
                    links[i].macro = candidate
                    macros[candidate].links += 1


def size_ranges_of(reference: Design) -> Array:
    """The least and greatest width, then height."""
    widths = [macro.width for macro in reference.macros]
    heights = [macro.height for macro in reference.macros]
    return np.array([min(widths), max(widths), min(heights), max(heights)], np.int64)


def generated_design(tier: Tier, seed: int) -> Design:
    """The design that the kernel draws for `seed`, by the same code, uncompiled.

    Plain objects stand in for records, whose fields Python reads slowly.
    """
    reference = tier.reference
    ends = [0, *accumulate(len(net.pins) for net in reference.nets)]
    macros: Any = [SimpleNamespace() for _ in reference.macros]
    nets: Any = [SimpleNamespace(first=first, stop=stop) for first, stop in pairwise(ends)]
    links: Any = [SimpleNamespace(macro=0) for _ in range(ends[-1])]
    with np.errstate(over="ignore"):
        generate(U(seed), size_ranges_of(reference), Source(macros, nets, links))
    names = [macro_name(link.macro) for link in links]
    return tier.design(
        f"{tier.name}:{seed}",
        ((float(macro.width), float(macro.height)) for macro in macros),
        (names[net.first : net.stop] for net in nets),
    )
