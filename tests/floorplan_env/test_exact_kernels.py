"""The exact kernels against plain loops, compiled and not, and their returns against the grader."""

import math

import gymnasium as gym
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_env.envs.exact import memory
from floorplan_env.envs.exact.design_env import DesignEngine
from floorplan_env.envs.exact.refine_env import RefineEngine
from floorplan_env.kernels.exact.records import ExactOutput
from floorplan_env.measures import rank
from support import naive, naive_exact
from support.designs import assert_same, chip, legal_actions, scattered
from support.naive import TURNS, At
from support.naive_exact import Obstacles, check_landing, playable_design, value, wanted_at

DESIGN, REFINE = "Floorplan/Design-v1", "Floorplan/Refine-v0"
ORIENTATIONS = list(TURNS)
DESIGNS = 150  # that the plain loops replay


def by_row(env):
    named = {macro.name: macro for macro in env.design.macros}
    return [named.get(name) for name in env.netlist.macro_names]


def test_macros_land_at_the_nearest_legal_place_and_earn_the_objective():
    rng = np.random.default_rng(0)
    had_room = []
    for seed in range(DESIGNS):
        design = playable_design(rng)
        objective = ("score", "hpwl")[seed % 2]
        options = {"action_mode": "exact", "order": "agent", "obs_keys": ["macro_mask"]}
        env = gym.make(DESIGN, design=design, objective=objective, **options)
        env.action_space.seed(seed)
        observation, _ = env.reset()
        macros = by_row(env)
        earned = 0.0 if objective == "score" else value(design, {}, objective)
        terminated = False
        while not terminated:
            action = env.action_space.sample() | {
                "macro": legal_actions(observation["macro_mask"], rng)
            }
            macro = macros[action["macro"]]
            orientation = ORIENTATIONS[action["orientation"]]
            wanted = wanted_at(design, macro, action["position"], orientation, *action["aspect"])
            before = dict(env.placement.macros)
            observation, reward, terminated, _, info = env.step(action)
            after = dict(env.placement.macros)
            had_room.append(check_landing(design, before, macro, wanted, after[macro.name]))
            earned += reward
            assert earned == pytest.approx(value(design, after, objective), abs=1e-9)
        graded = fe.grade(design, env.placement).summary()
        assert {key: info[key] for key in graded} == pytest.approx(graded)
    assert 0.5 < np.mean(had_room) < 0.95


def test_a_million_landings_and_their_rewards_are_the_twins():
    rng = np.random.default_rng(6)
    count = 2_000
    steps = with_room = 0
    while steps < 1_000_000:
        design = playable_design(rng)
        if design.fences:
            continue
        options = {"action_mode": "exact", "objective": "hpwl", "obs_keys": ["progress"]}
        envs = gym.make_vec(DESIGN, count, design=design, **options)
        envs.action_space.seed(steps)
        envs.reset(seed=0)
        twin = naive_exact.BatchTwin(design, count)
        named = {macro.name: macro for macro in design.macros}
        violations = np.zeros(count)
        for row, name in enumerate(envs._engine.netlist(0).macro_names):
            macro = named[name]
            if macro.fixed:
                continue
            action = envs.action_space.sample()
            codes = action["orientation"]
            shape = (
                np.column_stack(naive_exact.shape_of(macro, action["aspect"][:, 0]))
                * twin.ones[:, None]
            )
            wanted = action["position"] * (design.die.width, design.die.height)
            wanted -= abs(twin.turned(shape, codes)) / 2
            nearest = twin.distances(macro, wanted, codes, shape)
            before = twin.hpwl()
            observation, rewards, *_ = envs.step(action)

            moves = envs._engine._state.moves[:, row]
            corner = np.column_stack([moves["left"], moves["bottom"]])
            twin.put(
                macro,
                corner,
                moves["orientation"].copy(),
                np.column_stack([moves["width"], moves["height"]]),
            )
            has_room = nearest < np.inf
            distances = np.hypot(*(corner - wanted).T)
            np.testing.assert_allclose(distances[has_room], nearest[has_room], atol=1e-7)
            added = observation["progress"][:, 5] - violations
            violations += added
            assert not added[has_room].any()
            wires = (twin.hpwl() - before) / (naive.scale(design) or np.inf)
            np.testing.assert_allclose(rewards, -wires - added, atol=1e-9)
            steps += count
            with_room += has_room.sum()
    assert with_room > 600_000


def test_candidates_are_legal_priced_and_hold_the_best_position():
    rng = np.random.default_rng(1)
    keys = ["action_mask", "action_reward", "candidates", "candidate_actions", "macros"]
    for seed in range(DESIGNS):
        design = playable_design(rng)
        objective = ("score", "hpwl")[seed % 2]
        env = gym.make(
            DESIGN, design=design, action_mode="candidates", objective=objective, obs_keys=keys
        )
        observation, info = env.reset()
        macros = [macro for macro in by_row(env) if not macro.fixed]
        for macro in macros:
            assert env.observation_space.contains(observation)
            before = dict(env.placement.macros)
            obstacles = Obstacles(design, before, macro)
            start = value(design, before, objective) if before or objective == "hpwl" else 0.0
            count = observation["action_mask"].sum()
            listed = [
                wanted_at(design, macro, row[:2], ORIENTATIONS[int(row[2])], row[3])
                for row in observation["candidate_actions"][:count]
            ]
            for at, reward in zip(listed, observation["action_reward"], strict=False):
                assert obstacles.allows(at) != info["dead_end"]
                gain = value(design, before | {macro.name: at}, objective) - start
                assert reward == pytest.approx(gain, abs=1e-5)
            if macro is macros[-1] and objective == "hpwl" and not (design.pitch or macro.aspect):
                check_best(design, before, obstacles, observation["action_reward"][0] + start, rng)
            choice = rng.integers(count)
            observation, _, _, _, info = env.step(choice)
            landed = env.placement.macros[macro.name]
            assert (landed.x, landed.y) == pytest.approx(listed[choice][:2], abs=1e-9)


def check_best(design, placed, obstacles, best, rng):
    """Nothing pulls on the last macro, so no legal position beats its first candidate."""
    macro = obstacles.macro
    for x, y in rng.uniform(0, (design.die.width, design.die.height), (60, 2)):
        at = At(x, y, str(rng.choice(macro.orientations)))
        if obstacles.allows(at):
            assert value(design, placed | {macro.name: at}, "hpwl") <= best + 1e-5


def test_the_grid_allows_exactly_the_legal_corners():
    rng = np.random.default_rng(2)
    keys = ["occupancy", "action_mask", "hint", "action_reward"]
    for _ in range(DESIGNS // 3):
        design = playable_design(rng)
        env = gym.make(DESIGN, design=design, grid=7, objective="hpwl", obs_keys=keys)
        observation, info = env.reset()
        cell = max(design.die.width, design.die.height) / 7
        pitch = design.pitch or 1e-12
        edges = [math.floor(i * cell / pitch + 1e-6) * pitch for i in range(8)]
        for macro in (macro for macro in by_row(env) if not macro.fixed):
            before = dict(env.placement.macros)
            obstacles = Obstacles(design, before, macro)
            cells = list(np.ndindex(observation["hint"].shape))
            corners = [At(edges[x], edges[y], "NW"[o]) for o, y, x in cells]
            legal = [obstacles.allows(at) for at in corners]
            assert observation["action_mask"].any()
            action = legal_actions(observation["action_mask"], rng)
            hint = observation["hint"].ravel()[action]
            promised = observation["action_reward"][action]
            if any(legal):
                assert observation["action_mask"].tolist() == legal
            taken = np.zeros_like(observation["occupancy"])
            boxes = [naive.outline(m, at) for m in design.macros if (at := at_of(m, before))]
            for box in boxes + naive.blockages(design):
                for y, x in np.ndindex(taken.shape):
                    square = edges[x], edges[y], edges[x + 1], edges[y + 1]
                    taken[y, x] |= naive.overlap(box, square, 1e-7)
            assert (observation["occupancy"] >= taken).all()
            assert design.pitch or (observation["occupancy"] == taken).all()
            was_dead_end = info["dead_end"]
            observation, reward, _, _, info = env.step(action)
            if any(legal):
                assert (was_dead_end, info["clamped"]) == (False, False)
                assert reward == pytest.approx(-hint, abs=1e-5)
                assert reward == pytest.approx(promised, abs=1e-5)


def at_of(macro, placed):
    at = placed.get(macro.name, macro.fixed)
    return at and (at.x, at.y, at.orientation, at.width, at.height)


def test_refining_from_any_start_lands_and_pays_by_the_rules():
    rng = np.random.default_rng(3)
    undone = []
    for seed in range(DESIGNS // 2):
        design = playable_design(rng)
        objective = ("score", "hpwl")[seed % 2]
        start = scattered(design, rng) if seed % 3 == 0 else None
        env = gym.make(REFINE, design=design, start=start, action_mode="exact", objective=objective)
        env.action_space.seed(seed)
        env.reset()
        macros = by_row(env)
        best = env.placement
        for _ in range(8):
            action = {key: rows[:1] for key, rows in env.action_space.sample().items()}
            action["macro"] = [legal_actions(env.action_masks(), rng)]
            macro = macros[action["macro"][0]]
            before = dict(env.placement.macros)
            _, reward, _, _, info = env.step(action)
            after = dict(env.placement.macros)
            gain = value(design, after, objective) - value(design, before, objective)
            assert reward == pytest.approx(gain, abs=1e-9)
            undone.append(info["undone"])
            if info["undone"]:
                assert after == before
            else:
                orientation = ORIENTATIONS[action["orientation"][0]]
                wanted = wanted_at(
                    design, macro, *action["position"], orientation, *action["aspect"]
                )
                del before[macro.name]
                check_landing(design, before, macro, wanted, after[macro.name])
            best = min(best, env.placement, key=lambda one: rank(one, objective))
            assert rank(env.best, objective) == pytest.approx(rank(best, objective))
    assert 0 < np.mean(undone) < 0.2


def free_space(env):
    """Its rectangles, without those that are maximal only by the last bit of an edge."""
    scratch = env._engine._shares[0][0].scratch
    count = env._engine._state.episodes[0].free
    boxes = {tuple(np.round(box, 6)) for box in scratch.free[0, :count].tolist()}

    def holds(a, b):
        return a != b and a[0] <= b[0] and a[1] >= b[1] and a[2] <= b[2] and a[3] >= b[3]

    maximal = {box for box in boxes if not any(holds(other, box) for other in boxes)}
    assert len(maximal) > 0.9 * count
    return maximal


@pytest.mark.parametrize("fenced", [False, True])
def test_free_space_after_many_moves_is_that_of_a_fresh_start(fenced):
    env = gym.make(REFINE, design=chip(np.random.default_rng(0), 60, 0.6, fenced))
    env.action_space.seed(0)
    env.reset()
    for _ in range(500):
        env.step(env.action_space.sample())
    kept = free_space(env)
    env.restore(env.snapshot())
    assert kept == free_space(env)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        (
            DESIGN,
            {"action_mode": "exact", "order": "agent", "obs_keys": ExactOutput._fields, "grid": 5},
        ),
        (
            DESIGN,
            {
                "action_mode": "discrete",
                "order": "agent",
                "obs_keys": ExactOutput._fields,
                "grid": 5,
            },
        ),
        (REFINE, {"steps": 3, "max_group": 3, "accept": "better"}),
        (REFINE, {"steps": 3, "max_group": 3, "action_mode": "exact"}),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow encountered")  # the generator of seeds wraps around
def test_python_gives_what_compiled_code_does(env_id, options, monkeypatch):
    """As Python, a read out of bounds raises."""
    rng = np.random.default_rng(4)
    designs = [playable_design(rng) for _ in range(3)]
    kernel = (DesignEngine if env_id == DESIGN else RefineEngine).kernel

    def played():
        envs = gym.make_vec(env_id, 3, design=designs, **options)
        envs.action_space.seed(0)
        steps = [envs.reset(seed=0)[:1]]
        return steps + [envs.step(envs.action_space.sample())[:3] for _ in range(10)]

    compiled = played()
    monkeypatch.setattr(kernel, "compiled", kernel.function)
    for (observation, *rest), (plain, *plain_rest) in zip(compiled, played(), strict=True):
        np.testing.assert_allclose(rest, plain_rest, atol=1e-12)
        for key in observation:
            np.testing.assert_allclose(observation[key], plain[key], atol=1e-5, err_msg=key)


@pytest.mark.parametrize("env_id", [DESIGN, REFINE])
def test_outgrowing_the_array_of_free_space_changes_nothing(env_id, monkeypatch):
    specks = [fe.Macro(f"m{i}", 1 + i % 3, 1) for i in range(150)]
    design = fe.Design("specks", fe.Die(1000, 1000), specks, [fe.Net([fe.Pin("m0"), fe.Pin("m1")])])
    options = {"steps": 100} if env_id == REFINE else {}

    def played():
        envs = gym.make_vec(env_id, 3, design=design, action_mode="exact", threads=2, **options)
        envs.action_space.seed(0)
        steps = [envs.reset(seed=0), *(envs.step(envs.action_space.sample()) for _ in range(160))]
        return steps, envs._engine._shares[0][0].scratch.free.shape[1]

    first_size = 150 * memory.FREE_PER_MACRO + 32
    grown, size = played()
    assert size > first_size
    monkeypatch.setattr(memory, "FREE_PER_MACRO", 100)
    assert_same(grown, played()[0])


@pytest.mark.parametrize("objective", ["score", "hpwl"])
@pytest.mark.parametrize("env_id", [DESIGN, REFINE])
def test_returns_are_the_graders_over_a_million_random_steps(env_id, objective):
    """A quarter of a million in each case."""
    rng = np.random.default_rng(5)
    designs = [chip(rng, 120, 0.5, fenced=True), *(f"chip:{seed}:150" for seed in range(8))]
    designs = (
        [*designs, "expert:3:250"]
        if env_id == DESIGN
        else [playable_design(rng) for _ in range(61)]
    )
    options = (
        {"steps": 1_000, "max_group": 3} if env_id == REFINE else {"action_mode": "continuous"}
    )
    envs = gym.make_vec(
        env_id, 250, design=designs, objective=objective, obs_keys=["progress"], **options
    )
    envs.action_space.seed(0)
    envs.reset(seed=0)

    def worth(placement):
        graded = fe.grade(placement.design, placement)
        if objective == "score":
            return graded.score
        is_empty = not placement.macros
        return -graded.hpwl / (placement.design.hpwl_scale or 1) - graded.violations * (
            not is_empty
        )

    def first_worth(e):
        is_from_zero = env_id == DESIGN and objective == "score"
        return 0.0 if is_from_zero else worth(envs.placement(e))

    returns = np.array([first_worth(e) for e in range(250)])
    ended = np.zeros(250, bool)
    episodes = 0
    for _ in range(1_000):
        _, rewards, terminated, _, _ = envs.step(envs.action_space.sample())
        returns += rewards
        for e in np.flatnonzero(ended):
            returns[e] = first_worth(e)
        ended = terminated
        for e in np.flatnonzero(ended):
            assert returns[e] == pytest.approx(worth(envs.placement(e)), abs=1e-8)
            episodes += 1
    assert episodes >= 250
