"""`floorplan mcp`, through the protocol's own client."""

import asyncio
import base64
import io
import os
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from PIL import Image

import floorplan_env as fe
from planner_wrapper.workspace import Workspace
from support.intents import SDC

GOAL = "Optimize critical-path timing, no more than 5% area increase"
TOOLS = {
    "planner": {"plan", "execute", "status"},
    "intent": {"propose", "show", "history", "proposals"},
    "design": {"info", "score", "picture"},
}


@asynccontextmanager
async def connected(*words):
    arguments = ["-m", "floorplan_cli", "mcp", *words]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with stdio_client(server, sys.__stderr__) as pipes, ClientSession(*pipes) as session:
        await session.initialize()
        yield session


async def answer(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert not result.isError, result.content
    return result.structuredContent


async def refusal(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert result.isError
    return result.content[0].text


async def plans_and_runs(session, workspace):
    stop = {"hard": ["area_budget_pct <= 5.0"], "soft": ["delta_timing_pct < 0.5"]}
    assert "no plan" in await refusal(session, "planner.execute")
    first = await answer(session, "planner.plan", goal="Minimize wirelength")
    await answer(session, "planner.plan", goal="Minimize area")
    lines = []

    async def progress(count, total, message):
        lines.append(message)

    done = await session.call_tool("planner.execute", {"plan_id": first["plan_id"]}, None, progress)
    done = done.structuredContent
    assert (done["status"], done["goal_met"]) == ("completed", True)
    assert len(lines) == len(done["execution_trace"])
    assert (await answer(session, "design.score"))["metrics"] == pytest.approx(done["metrics"])

    more = {"tool_capabilities": ["iSTA", "iPL", "iCTS"], "stop": stop}
    snapshot = f"checkpoint:{done['checkpoint']}"
    plan = await answer(session, "planner.plan", goal=GOAL, design_snapshot=snapshot, **more)
    steps = [step["id"] for step in plan["steps"]]
    assert steps == ["sta-analyze", "estimate-skew", "resize-critical", "verify"]
    status = await answer(session, "planner.execute", wait=False)
    while status["status"] == "running":
        status = await answer(session, "planner.status")
    assert status["baseline"] == pytest.approx(done["metrics"])
    assert status["checkpoint"] in (await answer(session, "design.info"))["checkpoints"]

    (picture,) = (await session.call_tool("design.picture", {"size": 300})).content
    assert max(Image.open(io.BytesIO(base64.b64decode(picture.data))).size) == 300


async def proposes(session, workspace):
    head = workspace.store.head
    change = {"constraint": "set_clock_period", "proposed_value": "1.2ns", "reason": "tight"}
    proposal = await answer(
        session, "intent.propose", current_value="1.0ns", impact_analysis={"wns": 3}, **change
    )
    kept = workspace.store.proposal(proposal["proposal_id"])
    assert (kept.status, kept.actor, kept.new_value) == ("pending", "agent", 1.2)
    assert kept.impact_analysis == {"wns": 3}
    assert "actor" in await refusal(session, "intent.propose", actor="user:ada", **change)
    assert (await answer(session, "intent.show"))["hash"] == head
    assert len((await answer(session, "intent.history"))["versions"]) == 1
    assert (await answer(session, "intent.proposals"))["proposals"][-1] == proposal


async def stays_inside(session, workspace):
    fe.save_placement(workspace.snapshot("checkpoint:v1"), "outside.json")
    for name in ("../../outside", "../../outside.json", os.path.abspath("outside")):  # noqa: PTH100
        await refusal(session, "design.score", design_snapshot=f"checkpoint:{name}")
    assert "policy" in await refusal(session, "planner.execute", policy="own.safetensors")
    assert "plan_id" in await refusal(session, "planner.execute", plan_id="plan.json")
    assert "hrad" in await refusal(session, "planner.plan", goal=GOAL, stop={"hrad": []})
    assert "bake" in await refusal(session, "planner.plan", goal="Minimize area, bake a cake")


async def answers_during_a_run(session, workspace):
    endless = {"soft": ["delta_wirelength_pct < -100"], "hard": ["runtime_sec <= 60"]}
    await answer(session, "planner.plan", goal="Minimize wirelength", stop=endless)
    waiting = asyncio.create_task(session.call_tool("planner.execute"))
    while (status := await answer(session, "planner.status"))["status"] != "running":
        assert not waiting.done()
    assert status["checkpoint"] is None
    assert "going on" in await refusal(session, "planner.execute")
    waiting.cancel()


def test_an_agent_works_in_a_workspace(folder):
    workspace = Workspace(fe.load_design("easy"), path="ws")
    workspace.store.store("sdc", SDC)

    async def session_of_work():
        async with asyncio.timeout(300), connected("ws") as session:
            names = {tool.name for tool in (await session.list_tools()).tools}
            assert names == {f"{group}.{name}" for group in TOOLS for name in TOOLS[group]}
            for part in (plans_and_runs, proposes, stays_inside, answers_during_a_run):
                await part(session, workspace)

    asyncio.run(session_of_work())


def test_underscores_and_no_workspace(folder):
    async def session_of_work():
        async with asyncio.timeout(300), connected("--underscores") as session:
            assert not any("." in tool.name for tool in (await session.list_tools()).tools)
            assert (await answer(session, "planner_plan", goal=GOAL))["plan_id"] == "plan-1"
            assert (await refusal(session, "planner_execute")).startswith("this server has no")

    asyncio.run(session_of_work())
    assert list(folder.iterdir()) == []
