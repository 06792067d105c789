"""Saved games as a result. Each is replayed, and a case that nobody played is lost."""

from collections.abc import Sequence
from pathlib import Path

from floorplan_bench import machine
from floorplan_bench.leaderboard.result import Entry, Result, graded_entry, lost_entry, result_of
from floorplan_bench.leaderboard.suites import Suite
from floorplan_env import Placement
from floorplan_env.errors import InputError
from floorplan_env.game.record import load_game, played_on
from floorplan_env.loading import completed


def result_of_games(suite: Suite, paths: Sequence[Path], name: str | None) -> Result:
    """The games of one design fill its seeds in the order given."""
    problems = {problem.design_hash: problem for problem in suite.problems}
    entries: dict[tuple[str, int], Entry] = {}
    players = set()
    for path in paths:
        design_name, design_hash, intent = played_on(path)
        if (problem := problems.get(design_hash)) is None:
            raise InputError(
                f"{path}: its design {design_name!r:.60} is not one of {suite.title}; "
                f"`floorplan bench suites {suite.title}` lists them"
            )
        game, player = load_game(path, problem.intent if intent else None)
        if not game.done:
            raise InputError(f"{path}: is not finished; go on with: floorplan play {path}")
        free = [key for seed in suite.seeds if (key := (problem.name, seed)) not in entries]
        if not free:
            raise InputError(
                f"{path}: {suite.title} takes {len(suite.seeds)} game(s) of {problem.name}, "
                "and has them; leave one out"
            )
        placement = completed(Placement(problem.design, game.placement.macros))
        assists = game.hints + sum(played.agent is not None for played in game.played)
        entries[free[0]] = graded_entry(suite.cases[free[0]], suite, placement, assists=assists)
        players.add(player)
    if name is None and len(players) > 1:
        raise InputError("the games are of several players; give --name to enter them as one")
    cases = [
        entries.get(key) or lost_entry(case, "not played") for key, case in suite.cases.items()
    ]
    agent = players.pop() if name is None else name
    return result_of(suite, agent=agent, source="games", versions=machine.versions(), cases=cases)
