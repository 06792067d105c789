"""The `play` and `bench frames` commands."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from floorplan_cli.options import TIER_NAMES, AgentName, Grid, Json, Order, Orientations
from floorplan_cli.output import print_fields, running_agent, tell
from floorplan_cli.shaping import shaped
from floorplan_cli.speed import report_measures
from floorplan_env.errors import InputError
from floorplan_env.files import as_path
from floorplan_env.limits import checked_float, checked_int
from floorplan_env.loading import Shaping
from floorplan_env.model.tiers import DEFAULT_TIER

if TYPE_CHECKING:
    from floorplan_env.game.game import Adviser, Game, Move

OFFERED = ("anneal", "pretrained", "greedy")  # beside --agent; none needs an extra


@shaped
def play(
    shaping: Shaping,
    source: Annotated[
        str,
        Argument(
            metavar="[DESIGN]",
            help=f"A tier ({TIER_NAMES}), a generated design such as hard:7, a "
            "catalogue name, a design's file, or a saved game.",
        ),
    ] = DEFAULT_TIER,
    agent: AgentName = "anneal",
    seconds: Annotated[float, Option(help="A placer's time whenever it is asked.")] = 1.0,
    replay: Annotated[
        bool, Option("--replay", help="Show a saved game from its first move.")
    ] = False,
    saves: Annotated[Path, Option(metavar="FOLDER", help="Where games are saved.")] = Path(),
    grid: Grid = None,
    order: Order = None,
    orientations: Orientations = None,
) -> None:
    """Place a design yourself, in a window. Press ? there for the keys."""
    from floorplan_env.play.app import App, start_display
    from floorplan_env.play.game_files import Request, is_saved_game
    from floorplan_env.play.session import Session

    seconds = checked_float("seconds", seconds, 0.001)
    folder = as_path(saves)
    if replay and not is_saved_game(source):
        raise InputError(f"{source}: not a saved game; give one, or leave out --replay")
    if folder.is_file():
        raise InputError(f"{folder}: is a file; give --saves a folder")
    if not start_display():
        tell("warning: SDL_VIDEODRIVER hides the window; unset it, or run `floorplan serve`")
    request = Request(source, shaping, {"grid": grid, "order": order, "orientations": orientations})
    session = Session(request, advisers(agent, seconds), folder)
    if replay:
        session.replay()
    try:
        with redirect_stdout(sys.stderr):
            App(session).run()
    finally:
        for path in session.written:
            print_fields({"saved": path})


def advisers(chosen: str, seconds: float) -> dict[str, "Adviser"]:
    """The chosen one is loaded now, so that a wrong name is told at once, and the others on use."""
    from floorplan_agents import load_agent
    from floorplan_agents.advice import adviser
    from floorplan_env.play.jobs import stop_if_cancelled

    def loaded(name: str) -> "Adviser":
        return adviser(load_agent(name, progress=stop_if_cancelled), seconds)

    def on_use(name: str) -> "Adviser":
        def advise(game: "Game") -> Iterator["Move"]:
            return loaded(name)(game)

        return advise

    with running_agent(chosen):
        first = {chosen.lower() if chosen.lower() in OFFERED else chosen: loaded(chosen)}
    return first | {name: on_use(name) for name in OFFERED if name not in first}


@shaped
def frames(
    shaping: Shaping,
    design: Annotated[str, Option(help="The design to look at.")] = "expert:7:300",
    rounds: Annotated[int, Option(help="Sweeps of 120 frames.")] = 5,
    as_json: Json = False,
) -> None:
    """Time the frames of `play` while it zooms and pans. Run nothing else."""
    with redirect_stdout(None):  # pygame greets on import
        from floorplan_bench.speed.frames import measure

    rounds = checked_int("rounds", rounds, 1, 10_000)
    results, window = measure(design, shaping, rounds)
    report_measures(results, rounds, as_json, window=window)
    if not as_json:
        tell("In a window of {width} x {height}, on SDL's {driver} driver.".format(**window))
