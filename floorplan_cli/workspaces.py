"""The `workspace` group of commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

import floorplan_env as fe
from floorplan_cli.delivery import Delivery
from floorplan_cli.options import DesignName, Json, Outputs, shaped
from floorplan_cli.output import FAILED, print_fields, print_json
from floorplan_env.errors import InputError
from floorplan_env.loading import Shaping
from floorplan_env.model.placement import on_design

if TYPE_CHECKING:
    from planner_wrapper.workspace import Workspace

app = Typer(help="A design with its checkpoints, runs and intent.", no_args_is_help=True)
Folder = Annotated[Path, Argument(metavar="FOLDER", help="The workspace's folder.")]


@app.command()
@shaped
def create(
    source: DesignName,
    folder: Folder,
    shaping: Shaping,
    placement: Annotated[str | None, Option(metavar="FILE", help="Its first placement.")] = None,
    as_json: Json = False,
) -> None:
    """Make a workspace for a design."""
    from planner_wrapper.workspace import STORE, Workspace

    if "intent" in shaping:
        raise InputError(
            "a workspace has its own store; leave out --store, and fill that one with "
            f"floorplan intent store FILE --store {folder / STORE}"
        )
    design = fe.load_design(source, **shaping)
    start = None if placement is None else fe.load_placement(placement, design)
    _describe(Workspace(design, placement=start, path=folder), as_json)


@app.command()
def show(
    folder: Folder,
    out: Outputs = None,
    snapshot: Annotated[
        str | None,
        Option(metavar="checkpoint:NAME", help="What --out writes.", show_default="current"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Describe a workspace, and write its placement or a checkpoint."""
    from planner_wrapper.workspace import Workspace

    workspace = Workspace.open(folder)
    if snapshot and not out:
        raise InputError("--snapshot says what to write; give --out")
    if out:
        if (found := workspace.snapshot(snapshot)) is None:
            remedy = "execute a plan in it"
            if names := workspace.checkpoints():
                remedy = f"for a failed run's result, add --snapshot checkpoint:{names[-1]}"
            raise InputError(f"{folder}: has no placement yet; {remedy}")
        design = workspace.design_under_intent()
        delivery = Delivery(out, str(folder), design)
        delivery.write(on_design(found, design))
        if delivery.withheld:
            raise Exit(FAILED)
    _describe(workspace, as_json)


def _describe(workspace: "Workspace", as_json: bool) -> None:
    from planner_wrapper.report.text import contents

    found = contents(workspace)
    if as_json:
        print_json(found)
        return
    placed = "yes" if found["placed"] else "no"
    names = ", ".join(found["checkpoints"]) or "none"
    print_fields(found | {"placed": placed, "checkpoints": names})
