"""Redraw the animations of the manual's environment pages: `make gifs`."""

from pathlib import Path
from typing import Any

import gymnasium as gym
from PIL import Image

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_env.drawing import palette, save_picture
from floorplan_env.drawing.pictures import gif_palette
from planner_wrapper import Animation, Planner
from planner_wrapper.execution.starts import greedy_start

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
SIZE = 520  # pixels along the longer side
SEED = 7
EPISODES = {
    "easy": (f"easy:{SEED}", "score"),
    "medium": (f"medium:{SEED}", "score"),
    "hard": (f"hard:{SEED}", "score"),
    "expert": (f"expert:{SEED}", "score"),
    "design": (f"soc:{SEED}", "hpwl"),
}
OPTIONS_GOAL = "WNS >= 12 ps"
OPTIONS_CALLS = 12
OPTIONS_SIZE = 640
CHIPS = fe.ChipGenerator(
    24, utilisation=0.6, size_spread=0.7, fixed=0.1, soft=0.3, nets_per_macro=2, hierarchy=0
)
REFINED_STEPS = 12  # those that are shown, each of which improves the placement
STEP_MS = 250
HOLD_MS = 3_000


def draw_episode(name: str, source: str, objective: str) -> None:
    """The shipped policy places the design's macros on the grid, one in each frame."""
    placer = as_placer(load_agent("pretrained"), draft=False)
    placement = placer.place(fe.load_design(source), objective=objective, seconds=None, seed=0)
    save_picture(placement, IMAGES / f"{name}.gif", size=SIZE)


def draw_options() -> None:
    """The planner closes a large design from greedy's placement."""
    design = fe.load_design(f"soc:{SEED}:200")
    planner = Planner()
    plan = planner.plan(OPTIONS_GOAL, stop={"hard": f"tool_calls <= {OPTIONS_CALLS}"})
    animation = Animation()
    planner.execute(plan, greedy_start(design, None), progress=animation)
    animation.save(IMAGES / "options.gif", size=OPTIONS_SIZE)


def draw_exact() -> None:
    """Greedy places a generated chip in `Design-v1`, from the short list."""
    policy = load_agent("greedy")
    env = gym.make(
        "Floorplan/Design-v1",
        design=CHIPS,
        action_mode="candidates",
        obs_keys=policy.obs_keys,
        render_mode="rgb_array",
    )
    observation, _ = env.reset(seed=SEED)
    frames = [env.render()]
    terminated = False
    while not terminated:
        observation, _, terminated, _, _ = env.step(policy.act(observation))
        frames.append(env.render())
    save_frames(frames, "design-v1", STEP_MS)


def draw_refinement() -> None:
    """Random groups of neighbours are redone in `Refine-v0`. Only the gains get a frame."""
    env = gym.make(
        "Floorplan/Refine-v0",
        design=f"expert:{SEED}",
        objective="hpwl",
        accept="better",
        render_mode="rgb_array",
    )
    env.reset(seed=SEED)
    env.action_space.seed(SEED)
    frames = [env.render()]
    terminated = False
    while not terminated and len(frames) <= REFINED_STEPS:
        _, _, terminated, _, info = env.step(env.action_space.sample())
        if info["improved"]:
            frames.append(env.render())
    save_frames(frames, "refine", 3 * STEP_MS)


def save_frames(frames: list[Any], name: str, milliseconds: int) -> None:
    images = [Image.fromarray(frame) for frame in frames]
    for image in images:
        image.thumbnail((SIZE, SIZE), Image.Resampling.BOX)
    durations = [milliseconds] * (len(images) - 1) + [HOLD_MS]
    colours = gif_palette(images[:: len(images) // 3], [*palette.COLOURS, *palette.ACTIVE[:2]])
    first, *others = (one.quantize(palette=colours, dither=Image.Dither.NONE) for one in images)
    path = IMAGES / f"{name}.gif"
    first.save(path, save_all=True, append_images=others, duration=durations, loop=0, optimize=True)


if __name__ == "__main__":
    for name, (source, objective) in EPISODES.items():
        draw_episode(name, source, objective)
    draw_options()
    draw_exact()
    draw_refinement()
