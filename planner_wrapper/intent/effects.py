"""What a change of intent does to a placement's slack and verdict."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import floorplan_env as fe
from floorplan_env.formats.native import design_text, placement_text
from floorplan_env.model.binding import without_intent
from floorplan_env.model.placement import on_design
from floorplan_env.timing.report import finite


class SlackEffect(NamedTuple):
    """A placement's slacks and verdict, each as (before, after) a proposed change.

    A slack is None where nothing is timed. An entry of schema 1 has no `status`, and its slacks
    count as `estimated`, since it does not say whether they rest on placeholders.
    """

    placement: str  # "reference", the owner's, or "proposer"
    design: str
    intent: str  # the version that it was measured against
    wns_ps: tuple[float | None, float | None]
    tns_ps: tuple[float, float]
    violations: tuple[int, int]
    met: tuple[bool, bool]
    status: tuple[str, str] | None = None
    estimated: bool = True


def effect_on(
    whose: str, placement: fe.Placement, before: fe.Intent, after: fe.Intent
) -> SlackEffect:
    old = fe.verify(placement, before)
    new = fe.verify(placement, after)
    return SlackEffect(
        placement=whose,
        design=placement.design.name,
        intent=before.hash,
        wns_ps=(finite(old.timing.wns_ps), finite(new.timing.wns_ps)),
        tns_ps=(old.timing.tns_ps, new.timing.tns_ps),
        violations=(old.grade.violations, new.grade.violations),
        met=(old.met, new.met),
        status=(old.status, new.status),
        estimated=old.timing.estimated or new.timing.estimated,
    )


def placement_to_files(placement: fe.Placement) -> dict[str, bytes]:
    plain = on_design(placement, without_intent(placement.design))
    texts = {"design": design_text(plain.design), "placement": placement_text(plain)}
    return {key: text.encode() for key, text in texts.items()}


def placement_from_files(files: Mapping[str, bytes]) -> fe.Placement:
    with TemporaryDirectory() as folder:
        design = Path(folder, "design.json")
        placement = Path(folder, "placement.json")
        design.write_bytes(files["design"])
        placement.write_bytes(files["placement"])
        return fe.load_placement(placement, fe.load_design(design))
