"""Any agent as the adviser of a game that somebody else has begun."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from floorplan_agents.catalogue import load_agent
from floorplan_agents.env_options import declared_options
from floorplan_agents.placing import place
from floorplan_agents.protocols import Agent, GamePlayer, Placer, Policy, Progress, abilities_of
from floorplan_env import Macro, Placement, Position
from floorplan_env.envs.single import FloorplanEnv
from floorplan_env.errors import InputError
from floorplan_env.game.game import Adviser, Game, Move
from floorplan_env.model.binding import without_intent
from floorplan_env.model.orientation import ORIENTATIONS, is_turned

OFFERED = ("anneal", "pretrained", "greedy")  # in every game's window, as none needs an extra


def game_advisers(chosen: str, seconds: float, progress: Progress) -> dict[str, Adviser]:
    """The chosen agent, loaded now so that a wrong name is told at once, and then `OFFERED`."""

    def loaded(name: str) -> Adviser:
        return adviser(load_agent(name, progress=progress), seconds)

    def load_and_advise(name: str, game: Game) -> Iterator[Move]:
        return loaded(name)(game)

    first = chosen.lower() if chosen.lower() in OFFERED else chosen
    others = {name: partial(load_and_advise, name) for name in OFFERED if name != first}
    return {first: loaded(chosen), **others}


def adviser(agent: Agent, seconds: float | None = 1.0, seed: int = 0) -> Adviser:
    """`seconds` is a placer's budget each time that it is asked."""
    if isinstance(agent, GamePlayer):  # its moves stand as they are, good or bad
        return agent.advise
    if isinstance(agent, Placer):
        return partial(_placer_moves, agent, seconds, seed)
    return partial(_policy_moves, agent, seed)


def _policy_moves(policy: Policy, seed: int, game: Game) -> Iterator[Move]:
    """In an environment of the policy's own, but with the game's grid, order and orientations."""
    game = game.copy()
    declared = declared_options(policy)
    for name in ("grid", "orientations"):
        if declared.get(name, game.options[name]) != game.options[name]:
            raise InputError(
                f"the policy plays with {name} {declared[name]}, and this game has "
                f"{game.options[name]}; start a game with --{name} {declared[name]}"
            )
    with FloorplanEnv(design=game.design, **declared | game.options) as env:
        observation = env.restore(game.snapshot())
        if hasattr(policy, "reset"):
            policy.reset(seed)
        while not game.done:
            observation = env.step(policy.act(observation))[0]
            move = game.move_of(env.snapshot().actions[-1])
            game.step(move)
            yield move


def _placer_moves(placer: Placer, seconds: float | None, seed: int, game: Game) -> Iterator[Move]:
    """Each macro takes the free cell that is nearest to where the placer wants it."""
    game = game.copy()
    if game.done:
        return
    targets = _target_placement(placer, seconds, seed, game)
    while (macro := game.current) is not None:
        move = _nearest_move(game, targets.macros.get(macro.name) or Position(0, 0))
        game.step(move)
        yield move


def _target_placement(placer: Placer, seconds: float | None, seed: int, game: Game) -> Placement:
    """On the pitch of the game's cells: a tighter packing would burst when it is played."""
    pitch = max(game.cell, game.design.pitch or 0)
    standing = game.placement.macros
    design_with = partial(
        replace, without_intent(game.design), pitch=pitch, fences=game.design.fences
    )

    def offered(macro: Macro) -> Macro:
        """With the one shape and the orientations that the game has for it."""
        turns = tuple(o for o in macro.orientations if o in game.orientations)
        hard = replace(macro, orientations=turns or macro.orientations, soft_area=None, aspect=None)
        return macro if macro.fixed else hard

    macros = tuple(map(offered, game.design.macros))
    if abilities_of(placer).takes_start:  # it can hold macros still, and yet count their area
        design = design_with(macros=macros)
        start = Placement(design, {name: _unshaped(at) for name, at in standing.items()})
        rest = [macro.name for macro in game.queue[len(standing) :]]
        return place(placer, design, "score", seconds, seed, start=start, movable=rest)
    macros = tuple(
        replace(m, fixed=_unshaped(standing[m.name]), orientations=ORIENTATIONS)
        if m.name in standing
        else m
        for m in macros
    )
    return place(placer, design_with(macros=macros), "score", seconds, seed)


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
