"""The MCP server and its tools, over standard input and output.

The tools' docstrings are what an agent reads. No tool takes a path, a module or an actor.
"""

import asyncio
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any, Literal

import fastmcp
from fastmcp import Context
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.utilities.types import Image
from pydantic import Field

import floorplan_env as fe
from floorplan_env import FloorplanError
from floorplan_env.drawing.raster import rasterise
from floorplan_env.errors import InputError
from floorplan_env.model.placement import on_design
from planner_wrapper.execution.result import RUNNING
from planner_wrapper.goals.goal import Goal
from planner_wrapper.goals.metrics import estimated_metrics, goal_metrics
from planner_wrapper.intent.diff import stated_facts
from planner_wrapper.intent.overlays import SETTINGS
from planner_wrapper.intent.view import IntentView
from planner_wrapper.mcp import schemas
from planner_wrapper.mcp.client_session import ClientSession
from planner_wrapper.mcp.schemas import Limits, Snapshot
from planner_wrapper.report.picture import png_of, scene_of
from planner_wrapper.report.text import ProgressReporter, contents
from planner_wrapper.workspace import Workspace

INSTRUCTIONS = (
    "Places the macros of one chip design. Make a plan from a goal, execute it, and look at the "
    "scores and the picture. You may read the design intent and propose changes; only its owner "
    "stores or approves."
)
AGENT = "mcp"
REASONS = 20  # the most that a score lists
Constraint = Annotated[str, Field(description=f"One of {', '.join(SETTINGS)}.")]


class Tools:
    """One method for each tool, over one client's session."""

    def __init__(self, workspace: Workspace | None) -> None:
        self._session = ClientSession(workspace)

    @property
    def _store(self) -> IntentView:
        return self._session.workspace.store.for_agent(AGENT)

    def _placement(self, snapshot: str | None) -> fe.Placement:
        workspace = self._session.workspace
        design = workspace.design_under_intent()
        return on_design(workspace.snapshot(snapshot) or fe.Placement(design, {}), design)

    def plan(
        self,
        goal: str | schemas.WholeGoal,
        constraints: Limits | None = None,
        quality: Limits | None = None,
        tool_capabilities: list[str] | None = None,
        design_snapshot: Snapshot = None,
        stop: schemas.Stop | None = None,
    ) -> schemas.Plan:
        """Turn a goal into a checked plan, without running it. The goal is in English, over timing,
        wirelength, area, power, congestion and legality: "Optimize critical-path timing, no more
        than 5% area increase". `constraints` must hold, as {"area_budget_pct": 5}; `quality` is to
        be reached, as {"timing_slack_ps": -50}. `tool_capabilities` limits the tools: timing
        (iSTA), placement (iPL), clock (iCTS)."""
        if isinstance(goal, str):
            goal = schemas.WholeGoal(target=goal, quality=quality)
        elif quality is not None:
            raise InputError("the goal is an object; give quality inside it")
        plan = self._session.planner.plan(
            Goal(goal.target, goal.constraints, goal.quality),
            constraints=constraints,
            tool_capabilities=tool_capabilities,
            design_snapshot=design_snapshot,
            stop=stop.model_dump(exclude_none=True) if stop else None,
        )
        return schemas.Plan(plan_id=self._session.keep(plan), **plan.to_dict())

    async def execute(
        self,
        context: Context,
        plan_id: str | None = None,
        wait: bool = True,
        policy: Literal["auto", "plan", "learned", "random"] = "auto",
        seed: int = 0,
        resume: bool = False,
    ) -> schemas.RunStatus:
        """Run a plan, by default the latest. The result is kept as a checkpoint, and becomes the
        current placement unless the run failed. A run fails if a constraint of the intent is missed
        or could not be checked; `unchecked` then says what to supply. Metrics that `estimated`
        names rest on placeholders. Without `wait` it answers at once; then ask for the status.
        `resume` goes on with the last run, of the same plan, if that was cut off."""
        loop = asyncio.get_running_loop()
        lines = asyncio.Queue[str | None]()

        def say(line: str | None) -> None:
            if wait and not loop.is_closed():
                loop.call_soon_threadsafe(lines.put_nowait, line)

        run = self._session.start(
            plan_id, ProgressReporter(say), policy=policy, seed=seed, resume=resume
        )
        if not wait:
            return schemas.RunStatus.model_validate({"status": RUNNING})
        run.add_done_callback(lambda _: say(None))
        count = 0
        while (line := await lines.get()) is not None:
            count += 1
            await context.report_progress(count, message=line)
        return self.status()

    def status(self) -> schemas.RunStatus:
        """The run that is going on, or else the last: its figures, steps and recoveries so far."""
        return schemas.RunStatus(**self._session.status())

    def propose(
        self,
        constraint: Constraint,
        proposed_value: Any,
        reason: str,
        current_value: Any = None,
        impact_analysis: Any = None,
        clock: str | None = None,
        target: str | None = None,
        mode: str | None = None,
    ) -> schemas.Proposal:
        """Ask for a change of the design intent. A value is a number, or text such as "1.2ns" or
        "+5%". The gate may reject it, and the owner's policy may approve it; otherwise it is
        pending until a person decides. `clock`, `target` and `mode` say which one is meant."""
        proposal = self._store.propose(
            constraint,
            proposed_value,
            reason,
            current_value=current_value,
            impact_analysis=impact_analysis,
            clock=clock,
            target=target,
            mode=mode,
            placement=self._session.workspace.placement,
        )
        return schemas.Proposal(**proposal.summary())

    def intent(self, hash: str | None = None) -> schemas.IntentAnswer:
        """The constraints and goals of a version, by default the latest, and what each corner
        lacks."""
        report = self._store.check_completeness(hash)
        facts = stated_facts(self._store._at(report.hash)[1])
        return schemas.IntentAnswer(facts=facts, **report.summary())

    def history(self, name: str | None = None) -> schemas.History:
        """The intent's versions, oldest first: all, or those of sdc, upf, mmmc or floorplan."""
        return schemas.History(**self._store.history(name).summary())

    def proposals(self, status: str | None = None) -> schemas.Proposals:
        """The proposals: all, or those that are pending, approved or rejected."""
        found = self._store.proposals(status)
        return schemas.Proposals(proposals=[schemas.Proposal(**one.summary()) for one in found])

    def info(self) -> schemas.Contents:
        """The workspace's design, and the names of its checkpoints."""
        return schemas.Contents(**contents(self._session.workspace))

    def score(self, design_snapshot: Snapshot = None) -> schemas.Scores:
        """A placement's legality, figures and critical paths, under the latest intent."""
        placement = self._placement(design_snapshot)
        verdict = fe.verify(placement)
        found = verdict.summary() | {"reasons": verdict.grade.reasons[:REASONS]}
        return schemas.Scores(
            legal=verdict.grade.legal,
            metrics=dict(goal_metrics(placement)),
            estimated=list(estimated_metrics(placement.design)),
            **found,
        )

    def picture(
        self,
        design_snapshot: Snapshot = None,
        size: Annotated[int, Field(ge=200, le=2_000)] = 800,
        paths: Annotated[int, Field(ge=0, le=100)] = 3,
    ) -> Image:
        """A PNG of a placement, `size` pixels on its longer side, with so many critical `paths`."""
        scene = scene_of(self._placement(design_snapshot), size, paths)
        return Image(data=png_of(rasterise(scene, 2)), format="png")


READING_TOOLS: dict[str, Callable[..., Any]] = {
    "planner.plan": Tools.plan,
    "planner.status": Tools.status,
    "intent.show": Tools.intent,
    "intent.history": Tools.history,
    "intent.proposals": Tools.proposals,
    "design.info": Tools.info,
    "design.score": Tools.score,
    "design.picture": Tools.picture,
}
WRITING_TOOLS: dict[str, Callable[..., Any]] = {
    "planner.execute": Tools.execute,
    "intent.propose": Tools.propose,
}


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
    for name, method in (READING_TOOLS | WRITING_TOOLS).items():
        tool = getattr(tools, method.__name__)
        hints = {
            "readOnlyHint": name in READING_TOOLS,
            "destructiveHint": False,
            "openWorldHint": False,
        }
        server.tool(tool, name=name.replace(".", "_") if underscores else name, annotations=hints)
    server.run("stdio", show_banner=False, log_level="CRITICAL")
