"""Commands that start another interface: `play`, `serve`, `mcp` and `tcl`."""

import gc
import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from floorplan_cli.options import TIER_NAMES, AgentName, Grid, Order, Orientations, shaped
from floorplan_cli.output import print_fields, running_agent, tell
from floorplan_env.errors import InputError, needs_extra
from floorplan_env.files import as_path
from floorplan_env.limits import checked_float
from floorplan_env.loading import Shaping
from floorplan_env.model.tiers import DEFAULT_TIER
from floorplan_env.server.settings import ServerSettings, listen, url_of

ADVISER = "anneal"
# The options of `play` that only some kinds of game take.
GAME_OPTIONS = {
    "grid": ("grid", "order", "agent"),
    "exact": ("objective", "agent"),
    "refine": ("objective", "start", "steps"),
}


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
    agent: AgentName = ADVISER,
    seconds: Annotated[float, Option(help="A placer's time whenever it is asked.")] = 1.0,
    replay: Annotated[
        bool, Option("--replay", help="Show a saved game from its first move.")
    ] = False,
    saves: Annotated[Path, Option(metavar="FOLDER", help="Where games are saved.")] = Path(),
    exact: Annotated[
        bool, Option("--exact", help="Play Design-v1: exact positions, in any order.")
    ] = False,
    refine: Annotated[
        bool, Option("--refine", help="Play Refine-v0: improve a finished placement.")
    ] = False,
    start: Annotated[
        str | None,
        Option(metavar="FILE", help="The placement to refine.", show_default="the rule's own"),
    ] = None,
    steps: Annotated[
        int | None, Option(help="The budget of a refinement.", show_default="1000")
    ] = None,
    objective: Annotated[
        str | None,
        Option(
            metavar="score|hpwl|proxy|timing",
            help="What --exact and --refine pay for.",
            show_default="chosen for the design",
        ),
    ] = None,
    grid: Grid = None,
    order: Order = None,
    orientations: Orientations = None,
) -> None:
    """Place a design yourself, in a window. Press ? there for the keys."""
    from floorplan_agents.advice import game_advisers
    from floorplan_env.play.app import App, start_display
    from floorplan_env.play.game_files import Request, is_saved_game
    from floorplan_env.play.jobs import stop_if_cancelled
    from floorplan_env.play.session import Session

    seconds = checked_float("seconds", seconds, 0.001)
    folder = as_path(saves)
    if replay and not is_saved_game(source):
        raise InputError(f"{source}: not a saved game; give one, or leave out --replay")
    if folder.is_file():
        raise InputError(f"{folder}: is a file; give --saves a folder")
    if exact and refine:
        raise InputError("--exact and --refine are two kinds of game; leave one out")
    kind = "exact" if exact else "refine" if refine else "grid"
    options = {"grid": grid, "order": order, "objective": objective, "steps": steps}
    _check_options_of_game(kind, options | {"start": start, "agent": agent != ADVISER or None})
    options = {name: value for name, value in options.items() if value is not None} | {
        "orientations": orientations
    }
    if not start_display():
        tell("warning: SDL_VIDEODRIVER hides the window; unset it, or run `floorplan serve`")
    request = Request(source, shaping, options, kind, start)
    with running_agent(agent):
        advisers = game_advisers(agent, seconds, stop_if_cancelled)
    session = Session(request, advisers, folder)
    if replay:
        session.replay()
    try:
        with redirect_stdout(sys.stderr):
            App(session).run()
    finally:
        for path in session.written:
            print_fields({"saved": path})


def _check_options_of_game(kind: str, options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if value is None or name in GAME_OPTIONS[kind]:
            continue
        if kind != "grid":
            raise InputError(f"a game of --{kind} takes no --{name}; leave one of them out")
        kinds = " or ".join(f"--{other}" for other, own in GAME_OPTIONS.items() if name in own)
        raise InputError(f"a game on the grid takes no --{name}; add {kinds}")


def serve(
    host: Annotated[
        str, Option(help="The address to listen on; 0.0.0.0 admits other machines.")
    ] = ServerSettings.host,
    port: Annotated[int, Option(help="0 takes any that is free.")] = ServerSettings.port,
    clients: Annotated[int, Option(help="How many may play at once.")] = ServerSettings.clients,
    idle_seconds: Annotated[
        float, Option(help="A client that is silent for so long loses its place.")
    ] = ServerSettings.idle_seconds,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name by which clients reach this server. Repeatable."),
    ] = None,
) -> None:
    """Serve the tiers to OpenEnv clients, and a page to play them on. Ctrl-C stops it."""
    settings = ServerSettings(host, port, clients, idle_seconds, tuple(allow_host or ()))
    # For what OpenEnv imports, which would otherwise read ./.env and might report its use.
    os.environ.update(
        FASTMCP_ENV_FILE=os.devnull, GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1"
    )
    with listen(settings) as listener, suppress(KeyboardInterrupt):
        with needs_extra("openenv"):
            from floorplan_env.server.app import make_server
        from floorplan_agents.advice import adviser
        from floorplan_agents.baselines import GreedyPolicy

        server = make_server(settings, adviser(GreedyPolicy()))
        gc.freeze()  # or each full collection would walk all that OpenEnv imports
        gc.set_threshold(50_000)  # replies are many short-lived lists, and hold no cycle
        print(f"Serving on {url_of(listener)}", flush=True)
        server.run([listener])


def mcp(
    folder: Annotated[
        Path | None,
        Argument(metavar="[WORKSPACE]", help="Its folder.", show_default="the current folder"),
    ] = None,
    underscores: Annotated[
        bool, Option("--underscores", help="Name the tools planner_plan and so on, without dots.")
    ] = False,
) -> None:
    """Serve a workspace to an agent, by the Model Context Protocol on standard input and output."""
    from planner_wrapper.workspace import Workspace

    os.environ["FASTMCP_ENV_FILE"] = os.devnull  # or it would take settings from ./.env
    with needs_extra("mcp"):
        from planner_wrapper.mcp.server import serve

    workspace = None
    try:
        workspace = Workspace.open(folder or Path())
    except InputError as error:
        if folder:
            raise
        tell(f"warning: only plans can be made, as there is no workspace: {error}")
    # The protocol gets a descriptor of its own, so what native code prints cannot get into it.
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    serve(workspace, underscores)


def tcl(serve: Annotated[bool, Option("--serve", hidden=True)] = False) -> None:
    """Print the folder of the Tcl package `ieda`, for auto_path or TCLLIBPATH."""
    from planner_wrapper.tcl import FOLDER

    if not serve:
        print(FOLDER.as_posix())
        return
    from planner_wrapper.tcl import bridge

    with os.fdopen(os.dup(1), "w") as answers, running_agent("tcl"):
        bridge.serve(sys.stdin, answers)
