"""Generated designs, from SplitMix64 in integers, so that a seed means the same everywhere."""

from string import ascii_uppercase

import numpy as np

from floorplan_env.kernels.jit import kernel
from floorplan_env.kernels.layout import LINK, MACRO, NET, Array, Record
from floorplan_env.model.design import Design
from floorplan_env.model.tiers import Tier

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
    return state, np.int64(((mix(state) >> U(32)) * U(count)) >> U(32))  # type: ignore[return-value]


@kernel
def draw_design_seed(episode: Record) -> None:
    episode.stream = episode.stream + GOLDEN
    episode.design_seed = FIRST_DRAWN_SEED + (mix(episode.stream) >> U(2))


@kernel
def generate(seed: np.uint64, recipe: Array, macros: Array, nets: Array, links: Array) -> None:
    """Redraw the sizes of `macros`, and the macro of every link. Nets keep their degrees."""
    state = mix(mix(seed) + U(len(macros)))
    for m in range(len(macros)):
        state, width = below(state, recipe[1] - recipe[0] + 1)
        state, height = below(state, recipe[3] - recipe[2] + 1)
        macro = macros[m]
        macro.width = recipe[0] + width
        macro.height = recipe[2] + height
        macro.area = macro.width * macro.height

    # Shuffle one link for each macro among the links still open, so that no macro is left out.
    for i in range(len(links)):
        state, j = below(state, i + 1)
        links[i].macro = links[j].macro
        links[j].macro = i if i < len(macros) else -1

    for n in range(len(nets)):
        first, stop = nets[n].first_link, nets[n].stop_link
        for i in range(first, stop):
            while links[i].macro < 0:
                state, candidate = below(state, len(macros))
                repeated = False
                for j in range(first, stop):
                    repeated |= links[j].macro == candidate
                if not repeated:
                    links[i].macro = candidate


def recipe_of(reference: Design) -> Array:
    """The least and greatest width, then height."""
    widths = [macro.width for macro in reference.macros]
    heights = [macro.height for macro in reference.macros]
    return np.array([min(widths), max(widths), min(heights), max(heights)], np.int64)


def generated_design(tier: Tier, seed: int) -> Design:
    """The design that the kernel draws for `seed`, by the same code, uncompiled."""
    reference = tier.reference()
    degrees = [len(net.pins) for net in reference.nets]
    macros = np.zeros(len(reference.macros), MACRO)
    nets, links = np.zeros(len(degrees), NET), np.zeros(sum(degrees), LINK)
    nets["stop_link"] = np.cumsum(degrees)
    nets["first_link"] = nets["stop_link"] - degrees
    with np.errstate(over="ignore"):
        generate(U(seed), recipe_of(reference), macros, nets, links)
    names = [ascii_uppercase[macro] for macro in links["macro"]]
    return tier.design(
        f"{tier.name}:{seed}",
        macros[["width", "height"]].tolist(),
        (names[net.first_link : net.stop_link] for net in nets),
    )
