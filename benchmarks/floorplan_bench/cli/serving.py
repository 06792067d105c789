"""Commands for other programs: `mcp` and `tcl`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from floorplan_bench.cli.output import running_agent, tell
from floorplan_env.errors import InputError, needs_extra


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
