"""Commands for other programs: `serve` and its benchmark, `mcp` and `tcl`."""

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from floorplan_cli.options import TIER_NAMES, Json
from floorplan_cli.output import Bar, running_agent, tell
from floorplan_cli.speed import report_measures
from floorplan_env.errors import InputError, check_choice, needs_extra
from floorplan_env.limits import checked_float, checked_int
from floorplan_env.model.tiers import TIERS
from floorplan_env.server.settings import ServerSettings, listen, url_of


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


def bench_serve(
    tier: Annotated[str, Option(help=f"The tier to play: {TIER_NAMES}.")] = "hard",
    clients: Annotated[int, Option(help="How many play at once.")] = ServerSettings.clients,
    rounds: Annotated[int, Option(help="Turns for each kind of design.")] = 5,
    seconds: Annotated[float, Option(help="The length of a turn.")] = 3,
    episodes: Annotated[
        int, Option(help="Also follow the server's memory over so many, such as 100000.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Measure a server of its own under many clients. Run nothing else."""
    check_choice("--tier", tier, TIERS)
    ServerSettings(clients=clients)
    checked_int("--rounds", rounds, 1, 10_000)
    checked_float("--seconds", seconds, 0.01)
    checked_int("--episodes", episodes, 0, 10**9)
    with needs_extra("openenv"):
        import openenv  # noqa: F401

        from floorplan_bench.speed import load

    with load.server(clients) as (url, process), Bar("measuring") as bar:
        crowd = load.Crowd(url, tier, clients)
        measures = load.speed(crowd, rounds, seconds, bar.update)
        if episodes:
            measures += load.memory(crowd, process.pid, episodes, bar.update)
    report_measures(measures, rounds, as_json, tier=tier, clients=clients)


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
