"""Refusals of a design on which a command that places macros could achieve nothing."""

from floorplan_env import Design
from floorplan_env.errors import InputError
from floorplan_env.measures import objective_named
from floorplan_env.model.binding import without_intent


def check_worth_placing(design: Design, objective: str | None, has_terms: bool = False) -> None:
    """`objective` is the one that the user named, if any. The user's cost terms need no nets."""
    check_movable(design)
    if has_terms or not design.view:
        return
    if objective is None or objective_named(objective).needs_nets:
        check_has_nets(design, "--objective score")


def check_movable(design: Design) -> None:
    if all(macro.fixed for macro in without_intent(design).macros):
        raise InputError(
            f"{design.name}: all {len(design.macros):,} macros are fixed, so there is nothing to "
            "place; free them all with --move-fixed, or some in the design's files (in a DEF, "
            "change FIXED to PLACED)"
        )


def check_has_nets(design: Design, packing: str) -> None:
    """`packing` is how the command is asked to pack a design instead."""
    if not design.nets:
        raise InputError(
            f"{design.name}: has no nets, so there is no wirelength to optimise; give a design "
            f"with its netlist, or pack this one with {packing}"
        )
