"""The transition of `Design-v1`: one macro a step, until all are placed."""

import numpy as np

from floorplan_env.kernels.candidates.columns import FEATURE_ROW, FEATURES, LENGTH
from floorplan_env.kernels.candidates.features import clip_and_pad
from floorplan_env.kernels.exact import moves, observation, space, trades
from floorplan_env.kernels.exact.features import describe
from floorplan_env.kernels.exact.observation import ACTION_COLUMNS, fill, part
from floorplan_env.kernels.exact.records import (
    BY_RANK,
    CELL,
    DRAFT_FEATURES,
    DRAFT_ROW,
    EXACT,
    LISTED,
    SKIP,
    Canvas,
    ExactOutput,
    ExactRules,
    ExactScratch,
    ExactState,
    Pose,
)
from floorplan_env.kernels.exact.short_list import select
from floorplan_env.kernels.generator import draw_design_seed
from floorplan_env.kernels.jit import kernel, signed, subroutine
from floorplan_env.kernels.records import OBSERVE, REPLAY, RESET, Array, Record, Work
from floorplan_env.kernels.simd import short_loops

NO_MACRO = -1


@kernel
def advance(
    rules: ExactRules, state: ExactState, scratch: ExactScratch, out: ExactOutput, work: Work
) -> None:
    """Carry out each environment's command, and write its observation."""
    short_loops()
    for e in range(work.start, work.stop):
        command = next_command(rules, state.episodes[e], work.commands[e])
        scratch.repeats[e] = SKIP
        if command == SKIP:
            continue
        design = rules.designs.headers[state.episodes[e].design]
        arrays = moves.arrays_of_canvas(rules.designs, design, state, e)
        canvas = Canvas(design, state.episodes[e], scratch.free[e - work.start], *arrays)
        if command < OBSERVE:
            _begin(rules, state, canvas, scratch, e, command == REPLAY)
        elif command >= 0:
            _act(rules, state, canvas, scratch, e, command)
        elif canvas.episode.stale:
            space.rebuild(canvas, scratch.boxes)
        if canvas.episode.stale:
            scratch.repeats[e] = OBSERVE
            scratch.overflowed[0] = True
        else:
            _observe(rules, state, canvas, scratch, out, e)


@kernel
def next_command(rules: ExactRules, episode: Record, command: int) -> int:
    """An action for an ended episode means RESET, which draws the next design."""
    if command >= 0 and episode.done:
        command = RESET
    if command == RESET:
        draw_design_seed(episode)
        episode.design = episode.design_seed % np.uint64(rules.settings[0].resident)
    return command


@subroutine
def _begin(
    rules: ExactRules,
    state: ExactState,
    canvas: Canvas,
    scratch: ExactScratch,
    e: int,
    replays: bool,
) -> None:
    """To replay, the episode is as it was saved, and has its moves in `state.lifted`."""
    short_loops()
    episode = canvas.episode
    settings = rules.settings[0]
    count = episode.placed if replays else 0
    current = episode.current
    picking = episode.picking
    moves.begin(canvas, scratch)
    _move_on(settings, canvas)
    for move in state.lifted[e, :count]:
        _place(settings, canvas, scratch, move.slot, moves.pose_of_move(move), state.sequence[e])
    if replays:
        episode.current = current
        episode.picking = picking


@subroutine
def _act(
    rules: ExactRules,
    state: ExactState,
    canvas: Canvas,
    scratch: ExactScratch,
    e: int,
    command: int,
) -> None:
    episode = canvas.episode
    settings = rules.settings[0]
    choices = _choices(settings)
    if episode.picking:
        _pick(canvas, command - choices)
        episode.picking = False
        episode.reward = 0.0
        return

    episode.clamped = False
    if settings.mode == LISTED:
        episode.clamped = command >= episode.listed
        pose = moves.pose_of_entry(state.lists[e, 0 if episode.clamped else command])
    else:
        if settings.mode == CELL:
            episode.clamped = command >= choices
            wanted = _pose_of_cell(rules, canvas, command % choices)
        else:
            action = state.actions[e, 0]
            if settings.agent_orders:
                _pick(
                    canvas,
                    _waiting_at(canvas, action.rank) if action.macro == BY_RANK else action.macro,
                )
            wanted = moves.pose_of_action(canvas, episode.current, action)
        pose = moves.land(canvas, episode.current, wanted, scratch.boxes)
        episode.clamped |= moves.is_moved(canvas.design, wanted, pose)
    _place(settings, canvas, scratch, episode.current, pose, state.sequence[e])


@kernel
def _choices(settings: Record) -> int:
    """How many whole-number actions place a macro. Those after them pick one."""
    if settings.mode == CELL:
        return int(settings.orientations * settings.rows * settings.columns)
    return LENGTH


@kernel
def _pick(canvas: Canvas, s: int) -> None:
    """A macro that does not wait leaves the usual one current."""
    is_waiting = canvas.design.fixed <= s < canvas.design.macros and not canvas.moves[s].placed
    canvas.episode.clamped = not is_waiting
    if is_waiting:
        canvas.episode.current = s


@kernel
def _waiting_at(canvas: Canvas, share: float) -> int:
    short_loops()
    waiting = canvas.design.macros - canvas.design.fixed - canvas.episode.placed
    skipped = min(int(share * waiting), waiting - 1)
    for s in range(canvas.design.fixed, canvas.design.macros):
        skipped -= not canvas.moves[s].placed
        if skipped < 0:
            return s
    return NO_MACRO


@kernel
def _pose_of_cell(rules: ExactRules, canvas: Canvas, action: int) -> Pose:
    raster = observation.raster_of(rules.settings[0], canvas.design)
    slot = canvas.slots[canvas.episode.current]
    o, cell = divmod(action, raster.size)
    row, column = divmod(cell, raster.stride)
    x = observation.corner_of(canvas.design, raster, column)
    y = observation.corner_of(canvas.design, raster, row)
    return Pose(x, y, rules.orientations[o], slot.width, slot.height)


@subroutine
def _place(
    settings: Record, canvas: Canvas, scratch: ExactScratch, s: int, pose: Pose, sequence: Array
) -> None:
    episode = canvas.episode
    hpwl = episode.hpwl
    violations = episode.violations
    sequence[episode.placed] = s
    if canvas.moves[s].drafted:
        trades.make_way(canvas, signed(s), pose)
    moves.put(canvas, signed(s), pose, scratch.boxes)
    moves.update_totals(canvas)
    gain = episode.score - episode.gain
    if not canvas.design.scores:
        gain = (hpwl - episode.hpwl) * canvas.design.inverse_scale + (
            violations - episode.violations
        )
    episode.gain += gain
    _move_on(settings, canvas)
    episode.reward = gain
    if settings.pays_at_end:
        episode.reward = episode.gain if episode.done else 0.0


@kernel
def _move_on(settings: Record, canvas: Canvas) -> None:
    """Make the first macro that waits the current one, or end the episode."""
    short_loops()
    episode = canvas.episode
    s = canvas.design.fixed + (0 if settings.agent_orders else episode.placed)
    while s < canvas.design.macros and canvas.moves[s].placed:
        s += 1
    episode.done = s == canvas.design.macros
    episode.current = NO_MACRO if episode.done else s
    episode.picking = settings.agent_orders and settings.mode != EXACT and not episode.done


@subroutine
def _observe(
    rules: ExactRules,
    state: ExactState,
    canvas: Canvas,
    scratch: ExactScratch,
    out: ExactOutput,
    e: int,
) -> None:
    short_loops()
    episode = canvas.episode
    settings = rules.settings[0]
    most = state.moves.shape[1]
    share = episode.placed / (canvas.design.macros - canvas.design.fixed)
    observation.observe_macros(canvas, out, e, share)
    observation.write_macro_mask(canvas, part(out.macro_mask, e, most), False)
    is_placing = not (episode.done or episode.picking)
    episode.dead_end = is_placing and not moves.has_room(canvas, episode.current, scratch.boxes)
    episode.listed = 0
    draft_features = part(out.draft_features, e, LENGTH * DRAFT_FEATURES)
    fill(draft_features, 0)
    if is_placing and settings.keeps_list and canvas.moves[episode.current].drafted:
        episode.listed = trades.select(canvas, episode.current, scratch, state.lists[e])
        if len(draft_features):
            listed = state.lists[e, : episode.listed]
            trades.describe(
                canvas, episode.current, scratch, listed, draft_features.view(DRAFT_ROW)
            )
    elif is_placing and settings.keeps_list:
        episode.listed = select(canvas, episode.current, scratch, state.lists[e])
    observe_list(rules, canvas, scratch, state.lists[e, : episode.listed], out, e)

    choices = _choices(settings)
    actions = choices + most * (settings.agent_orders and settings.mode != EXACT)
    mask = part(out.action_mask, e, actions)
    rewards = part(out.action_reward, e, actions)
    fill(mask, episode.done)  # a mask must never be empty
    fill(rewards, 0)
    if episode.picking:
        observation.write_macro_mask(canvas, mask[choices:], False)
    if settings.mode != CELL:
        fill(mask[: episode.listed], 1)
        for k in range(min(len(rewards), episode.listed)):
            rewards[k] = state.lists[e, k].reward

    raster = observation.raster_of(settings, canvas.design)
    hints = part(out.hint, e, settings.orientations * raster.size)
    cell_rewards = rewards[: choices if settings.mode == CELL else 0]
    if out.occupancy.size:
        observation.write_occupancy(canvas, raster, part(out.occupancy, e, raster.size))
    if not is_placing:
        fill(hints, 0)
        return
    if len(hints) or len(cell_rewards):
        observation.write_hints(rules, canvas, raster, scratch, hints, cell_rewards)
    if settings.mode == CELL and len(mask):
        observation.write_cell_mask(rules, canvas, raster, scratch, mask[:choices])


@kernel
def observe_list(
    rules: ExactRules,
    canvas: Canvas,
    scratch: ExactScratch,
    entries: Array,
    out: ExactOutput,
    e: int,
) -> None:
    short_loops()
    if out.candidates.size:
        features = part(out.candidates, e, LENGTH * FEATURES)
        if len(entries):
            describe(canvas, canvas.episode.current, scratch, entries, features.view(FEATURE_ROW))
        clip_and_pad(features, len(entries))
    if out.candidate_actions.size:
        actions = part(out.candidate_actions, e, LENGTH * ACTION_COLUMNS)
        fill(actions, -1)
        for k in range(len(entries)):
            row = actions[k * ACTION_COLUMNS :]
            observation.write_exact_action(canvas, rules.orientations, entries[k], row)
