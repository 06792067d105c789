"""Any agent as the adviser of a game that somebody else has begun."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from floorplan_agents.catalogue import load_agent
from floorplan_agents.env_options import EXACT_ENV, declared_options, env_of
from floorplan_agents.placing import place
from floorplan_agents.protocols import (
    Agent,
    AnyMode,
    GamePlayer,
    Placer,
    Policy,
    Progress,
    abilities_of,
)
from floorplan_agents.rollout import as_placer
from floorplan_env import Design, Macro, Placement, Position
from floorplan_env.envs.options import usual_order
from floorplan_env.envs.single import FloorplanEnv
from floorplan_env.errors import InputError
from floorplan_env.game.exact import DesignGame, Drop, Drops
from floorplan_env.game.game import Adviser, Game, Move
from floorplan_env.model.binding import without_intent
from floorplan_env.model.orientation import ORIENTATIONS, is_turned

OFFERED = ("anneal", "pretrained", "greedy")  # in every game's window, as none needs an extra
SEED = 0  # of every agent that advises


def game_advisers(chosen: str, seconds: float, progress: Progress) -> dict[str, Adviser]:
    """The chosen agent, loaded now so that a wrong name is told at once, and then `OFFERED`."""

    def loaded(name: str) -> Adviser:
        return adviser(load_agent(name, progress=progress), seconds)

    def load_and_advise(name: str, game: Game | DesignGame) -> Iterator[Move | Drops]:
        return loaded(name)(game)

    first = chosen.lower() if chosen.lower() in OFFERED else chosen
    others = {name: partial(load_and_advise, name) for name in OFFERED if name != first}
    return {first: loaded(chosen), **others}


def adviser(agent: Agent, seconds: float | None = 1.0) -> Adviser:
    """For a `Game` or a `DesignGame`. `seconds` is a placer's budget each time that it is asked."""

    def advise(game: Game | DesignGame) -> Iterator[Move | Drops]:
        if isinstance(game, DesignGame):
            return _exact_moves(agent, seconds, game)
        if isinstance(agent, GamePlayer):  # its moves stand as they are, good or bad
            return agent.advise(game)
        if isinstance(agent, Placer):
            return _placer_moves(agent, seconds, game)
        return _policy_moves(agent, game)

    return advise


def _policy_moves(policy: Policy, game: Game) -> Iterator[Move]:
    """In an environment of the policy's own, but with the game's grid, order and orientations."""
    game = game.copy()
    declared = declared_options(policy)
    if env_of(declared) == EXACT_ENV:
        raise InputError(f"the policy plays {EXACT_ENV}; start a game with --exact")
    declared.pop("env", None)
    for name in ("grid", "orientations"):
        if declared.get(name, game.options[name]) != game.options[name]:
            raise InputError(
                f"the policy plays with {name} {declared[name]}, and this game has "
                f"{game.options[name]}; start a game with --{name} {declared[name]}"
            )
    with FloorplanEnv(design=game.design, **declared | game.options) as env:
        observation = env.restore(game.snapshot())
        if hasattr(policy, "attach"):
            policy.attach(env)
        if hasattr(policy, "reset"):
            policy.reset(SEED)
        while not game.done:
            observation = env.step(policy.act(observation))[0]
            move = game.move_of(env.snapshot().actions[-1])
            game.step(move)
            yield move


def _placer_moves(placer: Placer, seconds: float | None, game: Game) -> Iterator[Move]:
    """Each macro takes the free cell that is nearest to where the placer wants it."""
    game = game.copy()
    if game.done:
        return
    targets = _target_placement(placer, seconds, game)
    while (macro := game.current) is not None:
        move = _nearest_move(game, targets.macros.get(macro.name) or Position(0, 0))
        game.step(move)
        yield move


def _target_placement(placer: Placer, seconds: float | None, game: Game) -> Placement:
    """On the pitch of the game's cells: a tighter packing would burst when it is played."""
    pitch = max(game.cell, game.design.pitch or 0)
    macros = tuple(m if m.fixed else _hardened(_offered(m, game)) for m in game.design.macros)
    design = replace(_with_macros(game.design, macros), pitch=pitch)
    standing = {name: _unshaped(at) for name, at in game.placement.macros.items()}
    return _completed(placer, Placement(design, standing), "score", seconds)


def _exact_moves(agent: Agent, seconds: float | None, game: DesignGame) -> Iterator[Drops]:
    """The agent places all that wait, and the current macro's move comes first."""
    if isinstance(agent, GamePlayer):
        raise InputError("the agent plays only on the grid; leave out --exact")
    if game.current is None:
        return
    names = list(dict.fromkeys(macro.name for macro in (game.current, *game.waiting)))
    macros = tuple(m if m.fixed else _offered(m, game) for m in game.design.macros)
    design = game.design if macros == game.design.macros else _with_macros(game.design, macros)
    if not isinstance(agent, Placer):
        seconds = None  # so that it reaches every macro
    placer = _exact_placer(agent, game)
    start = Placement(design, game.placement.macros)
    targets = _completed(placer, start, game.objective, seconds).macros
    for name in names:
        if name not in targets:
            raise InputError(f"the agent left {name!r} unplaced; give it more --seconds")
        yield (Drop(name, targets[name]),)


def _exact_placer(agent: Agent, game: DesignGame) -> Placer:
    """A policy plays from the exact short list if it can, and else one episode as it states."""
    if isinstance(agent, Placer):
        return agent
    if isinstance(agent, AnyMode):
        return as_placer(agent, env=EXACT_ENV, action_mode="candidates")
    return as_placer(agent, order=declared_options(agent).get("order") or usual_order(game.design))


def _completed(
    placer: Placer, start: Placement, objective: str, seconds: float | None
) -> Placement:
    """The placer's positions for the macros that `start` lacks. The others stand still."""
    design = start.design
    standing = start.macros
    if abilities_of(placer).takes_start:  # it can hold macros still, and yet count their area
        rest = [m.name for m in design.macros if not m.fixed and m.name not in standing]
        return place(placer, design, objective, seconds, SEED, start=start, movable=rest)
    if standing:
        macros = (_fixed(m, standing[m.name]) if m.name in standing else m for m in design.macros)
        design = _with_macros(design, tuple(macros))
    return place(placer, design, objective, seconds, SEED)


def _with_macros(design: Design, macros: tuple[Macro, ...]) -> Design:
    return replace(
        without_intent(design), macros=macros, fences=design.fences, constraints=design.constraints
    )


def _offered(macro: Macro, game: Game | DesignGame) -> Macro:
    """With the orientations that the game has for it."""
    turns = tuple(o for o in macro.orientations if o in game.orientations)
    return replace(macro, orientations=turns or macro.orientations)


def _hardened(macro: Macro) -> Macro:
    return replace(macro, soft_area=None, aspect=None)


def _fixed(macro: Macro, at: Position) -> Macro:
    shaped = replace(
        _hardened(macro), width=at.width or macro.width, height=at.height or macro.height
    )
    return replace(shaped, fixed=_unshaped(at), orientations=ORIENTATIONS)


def _unshaped(at: Position) -> Position:
    return replace(at, width=None, height=None)


def _nearest_move(game: Game, target: Position) -> Move:
    x, y = game.edges
    distance = abs(x - target.x) + abs(y - target.y)[:, None]
    # Another orientation costs a little if it has the same outline, and much if it has not.
    wanted = target.orientation
    detours = np.array(
        [1e-6 * (o != wanted) + (is_turned(o) != is_turned(wanted)) for o in game.orientations]
    )
    costs = distance + (detours * distance.max())[:, None, None]
    return game.move_of(int(np.where(game.plane("action_mask"), costs, np.inf).argmin()))
