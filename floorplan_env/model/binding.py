"""A design under an intent, whose fences, halos, fixed macros and constraints become its own.

So the grader, the masks and every placer honour them without knowing of intent.
"""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from floorplan_env.errors import InputError, errors_prefixed, suggestion, warn
from floorplan_env.model.checks import set_frozen
from floorplan_env.model.constraints import Constraint, Stay
from floorplan_env.model.contradictions import check_consistent
from floorplan_env.model.delays import DesignTiming
from floorplan_env.model.design import Binding, Design, as_loaded, source_of
from floorplan_env.model.feasibility import check_fits
from floorplan_env.model.fences import room_of, seen_from
from floorplan_env.model.intent import Anchor, Constraints, Domain, Intent, MacroModel, Margin
from floorplan_env.model.parts import Blockage, Fence, Macro
from floorplan_env.model.patterns import NameMatcher
from floorplan_env.model.placement import Placement
from floorplan_env.model.staying import with_stays


def without_intent(design: Design) -> Design:
    """As it was before any intent."""
    if design._binding is None:
        return design
    return design._without_intent or replace(design, intent=None, **design._binding.before)


def with_intent(design: Design, intent: Intent | None) -> Design:
    """The design under this intent, in place of any that it had. A contradiction is refused."""
    if intent is design.intent:
        return design
    design = without_intent(design)
    if intent is None:
        return design
    if not isinstance(intent, Intent):
        raise InputError(
            f"intent is a {type(intent).__name__}; give an Intent, such as store.intent(), "
            "or follow a store with PinIntent"
        )
    with errors_prefixed(f"{design.name}, under the intent {intent.hash[:12]}"):
        names = NameMatcher([macro.name for macro in design.macros])
        constraints = intent.constraints
        named = design.constraints + constraints.placement
        held, named = with_stays(design.macros, named, source_of(design), design.origin)
        macros = list(held)
        _apply_models(macros, names, intent.models)
        _apply_halos(macros, names, constraints.margins)
        _apply_fixed_positions(macros, names, constraints.anchors, design.origin)
        _check_still_held(macros, held, named)
        fences = _apply_fences(macros, names, constraints, design)
        stated = {key: value for key, value in asdict(intent.timing).items() if value is not None}
        timing = replace(design.timing or DesignTiming(), **stated) if stated else design.timing
        after: dict[str, Any] = {"macros": tuple(macros), "fences": fences, "timing": timing}
        after["constraints"] = named
        binding = Binding(intent, {key: getattr(design, key) for key in after}, after)
        result = replace(design, **after, intent=intent, _binding=binding)
        if named:
            check_fits(Placement(result, {}))
        if constraints.anchors or constraints.margins or constraints.regions or constraints.domains:
            check_consistent(design, result)
    set_frozen(result, "_without_intent", design)
    return result


def tightened(
    design: Design,
    macros: tuple[Macro, ...],
    blockages: tuple[Blockage, ...],
    added: tuple[Constraint, ...] = (),
) -> Design:
    """With parts that allow nothing that its own forbid, so any intent holds."""
    changed: dict[str, Any] = {"macros": macros, "constraints": design.constraints + added}
    binding = design._binding
    if binding:
        binding = binding._replace(after=binding.after | changed)
    result = replace(design, **changed, blockages=blockages, _binding=binding)
    set_frozen(result, "_loose", as_loaded(design))
    return result


def _macros_named(names: NameMatcher, what: str, patterns: Iterable[str]) -> list[int]:
    """A pattern that matches nothing is refused, or a typo would loosen the intent unseen."""
    found: set[int] = set()
    for pattern in patterns:
        if not (matches := names.indices([pattern])):
            raise InputError(
                f"{what} names {pattern!r}, which matches no macro"
                f"{suggestion(pattern, names.names)}; correct it, and check that the intent is for "
                "this design"
            )
        found.update(matches)
    return sorted(found)


def _apply_models(macros: list[Macro], names: NameMatcher, models: Iterable[MacroModel]) -> None:
    for model in models:
        for i in _macros_named(names, "a timing model", model.macros):
            power = macros[i].power_mw if model.power_mw is None else model.power_mw
            macros[i] = replace(macros[i], timing=model.over(macros[i].timing), power_mw=power)


def _apply_halos(macros: list[Macro], names: NameMatcher, margins: Iterable[Margin]) -> None:
    for margin in margins:
        if not margin.macros:
            raise InputError("a halo names no macro; name at least one, or remove it")
        hard = [i for i in _macros_named(names, "a halo", margin.macros) if not macros[i].aspect]
        if not hard:
            raise InputError(f"a halo names only soft blocks, {margin.macros[0]!r}; remove it")
        for i in hard:
            macros[i] = replace(macros[i], halo=np.maximum(macros[i].halo, margin.halo).tolist())


def _apply_fixed_positions(
    macros: list[Macro], names: NameMatcher, anchors: Iterable[Anchor], origin: tuple[float, float]
) -> None:
    x, y = origin
    first_anchors: dict[int, Anchor] = {}
    for anchor in anchors:
        i, *others = _macros_named(names, "a fixed position", [anchor.macro])
        if others:
            raise InputError(f"{anchor.macro!r} is fixed, and names several macros; name one")
        at = anchor.position
        first = first_anchors.setdefault(i, anchor)
        if first.position != at:
            raise InputError(
                f"{first.macro!r} and {anchor.macro!r} fix one macro at two positions; remove one"
            )
        macros[i] = replace(macros[i], fixed=replace(at, x=at.x - x, y=at.y - y))


def _check_still_held(
    macros: list[Macro], held: tuple[Macro, ...], constraints: Iterable[Constraint]
) -> None:
    moved = {old.name for old, new in zip(held, macros, strict=True) if old.fixed != new.fixed}
    for stay in constraints:
        if isinstance(stay, Stay) and (both := moved.intersection(dict(stay.positions or ()))):
            raise InputError(
                f"{stay.title} holds {min(both)!r}, and the intent fixes it elsewhere; remove one"
            )


def domains_of(names: NameMatcher, domains: Iterable[Domain]) -> list[str | None]:
    """Each macro's power domain, which is the one with the longest pattern for it."""
    owners = np.full(len(names.names), None, object)
    claims = [(element, domain.name) for domain in domains for element in domain.elements]
    for element, name in sorted(claims, key=lambda claim: len(claim[0].strip("."))):
        owners[slice(None) if element == "." else names.matching([element])] = name
    return list(owners)


def _apply_fences(
    macros: list[Macro], names: NameMatcher, constraints: Constraints, design: Design
) -> tuple[Fence, ...]:
    """Put each macro in its fence, and return all fences.

    The intent's replace the design's of the same name. A macro that is in several gets a new
    fence, which is the room that they share.
    """
    members = {
        region.fence: _macros_named(names, f"the fence {region.fence.name!r}", region.macros)
        for region in constraints.regions
    }
    owners = domains_of(names, constraints.domains)
    for domain in constraints.domains:
        if domain.rectangles:
            area = Fence(domain.name, domain.rectangles, exclusive=True)
            members[area] = [i for i, owner in enumerate(owners) if owner == domain.name]
            if not members[area]:
                warn(f"the domain {domain.name!r} has an area but no macro; check its elements")
    if not members:
        return design.fences

    fences = {fence.name: fence for fence in design.fences}
    replaced = {None, *(fence.name for fence in members)}
    fences_of: list[tuple[str, ...]] = [
        () if macro.fence in replaced else (str(macro.fence),) for macro in macros
    ]
    for fence, indices in members.items():
        fences[fence.name] = seen_from(fence, *design.origin)
        for i in indices:
            fences_of[i] += (fence.name,)

    rooms = {own: room_of(design, fences, own) for own in dict.fromkeys(fences_of) if own}
    for i, own in enumerate(fences_of):
        macros[i] = replace(macros[i], fence=rooms[own].name if own else None)
    return tuple((fences | {room.name: room for room in rooms.values()}).values())
