"""Redraw the animations of the manual's environment pages: `make gifs`."""

from pathlib import Path

import gymnasium as gym
from PIL import Image

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_env.drawing import save_picture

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
OPTIONS = ("refine-wirelength", "refine-critical", "anneal")
OPTION_MS = 1_500


def draw_episode(name: str, source: str, objective: str) -> None:
    """The shipped policy places the design's macros, one in each frame."""
    placer = as_placer(load_agent("pretrained"))
    placement = placer.place(fe.load_design(source), objective=objective, seconds=None, seed=0)
    save_picture(placement, IMAGES / f"{name}.gif", size=SIZE)


def draw_options() -> None:
    """The start of an `Options-v0` episode, and the placement after each of `OPTIONS`."""
    path = IMAGES / "options.gif"
    env = gym.make("planner_wrapper:Floorplan/Options-v0", budget=None)
    env.reset(seed=SEED)
    placements = [env.get_wrapper_attr("placement")]
    for option in OPTIONS:
        env.step(env.get_wrapper_attr("action_names").index(option))
        placements.append(env.get_wrapper_attr("placement"))
    env.close()

    frames = []
    still = path.with_suffix(".png")
    for placement in placements:
        save_picture(placement, still, size=SIZE, nets=False)
        with Image.open(still) as picture:
            frames.append(picture.convert("RGB").quantize(64, dither=Image.Dither.NONE))
    still.unlink()
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=OPTION_MS, loop=0)


if __name__ == "__main__":
    for name, (source, objective) in EPISODES.items():
        draw_episode(name, source, objective)
    draw_options()
