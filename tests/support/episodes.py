"""Playing episodes in single and batched environments."""

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from support.designs import assert_same, legal_actions


def leftward(placement):
    return sum(at.x for at in placement.macros.values()) / 100


def play(env, rng):
    (seen, _), ended = env.reset(seed=0), False
    while not ended:
        seen, reward, ended, _, info = env.step(legal_actions(seen["action_mask"], rng))
        yield seen, reward, info


def singles(num_envs, mode=AutoresetMode.NEXT_STEP, kind="sync", context=None, **task):
    vector_kwargs = {"autoreset_mode": mode} | ({"context": context} if context else {})
    return gym.make_vec(
        num_envs=num_envs, vectorization_mode=kind, vector_kwargs=vector_kwargs, **task
    )


def play_together(ours, theirs, steps, mode=AutoresetMode.NEXT_STEP):
    """Random actions for both, with a partial reset so that episodes end at different steps."""

    def reset(mask):
        assert_same(*(envs.reset(options={"reset_mask": mask.copy()}) for envs in (ours, theirs)))

    assert_same(ours.reset(seed=5), theirs.reset(seed=5))
    ours.action_space.seed(0)
    endings = 0
    for step in range(steps):
        actions = ours.action_space.sample()
        result = ours.step(actions)
        assert_same(result, theirs.step(actions))
        endings += result[2].sum()
        if mode is AutoresetMode.DISABLED and result[2].any():
            reset(result[2])
        if step == 1:
            reset(np.arange(ours.num_envs) % 2 == 1)
    assert endings >= ours.num_envs
