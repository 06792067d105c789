"""The server, over standard input and output."""

from importlib.metadata import version
from typing import Any

import fastmcp
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext

from floorplan_env import FloorplanError
from planner_wrapper.mcp.tools import Tools
from planner_wrapper.workspace import Workspace

INSTRUCTIONS = (
    "Places the macros of one chip design. Make a plan from a goal, execute it, and look at the "
    "scores and the picture. You may read the design intent and propose changes; only its owner "
    "stores or approves."
)


class _PlainErrors(Middleware):
    """Bad input is answered with its message alone."""

    async def on_call_tool(self, context: MiddlewareContext[Any], call_next: CallNext) -> Any:
        try:
            return await call_next(context)
        except ToolError as error:
            if isinstance(error.__cause__, FloorplanError):
                raise ToolError(str(error.__cause__)) from None
            raise


def serve(workspace: Workspace | None, underscores: bool = False) -> None:
    """Serve until the client closes the stream. `underscores` replaces the dots in tools' names."""
    fastmcp.settings.check_for_updates = "off"
    server = fastmcp.FastMCP(
        "floorplan", INSTRUCTIONS, version=version("floorplan-env"), middleware=[_PlainErrors()]
    )
    tools = Tools(workspace)
    reading: dict[str, Any] = {
        "planner.plan": tools.plan,
        "planner.status": tools.status,
        "intent.show": tools.intent,
        "intent.history": tools.history,
        "intent.proposals": tools.proposals,
        "design.info": tools.info,
        "design.score": tools.score,
        "design.picture": tools.picture,
    }
    writing: dict[str, Any] = {"planner.execute": tools.execute, "intent.propose": tools.propose}
    for name, tool in (reading | writing).items():
        hints = {"readOnlyHint": name in reading, "destructiveHint": False, "openWorldHint": False}
        server.tool(tool, name=name.replace(".", "_") if underscores else name, annotations=hints)
    server.run("stdio", show_banner=False, log_level="CRITICAL")
