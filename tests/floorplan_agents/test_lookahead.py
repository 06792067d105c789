"""The policy's look at the macros to come, against plain loops."""

from itertools import product

import numba
import numpy as np
import pytest

import floorplan_env as fe
from floorplan_agents.learned import lookahead
from floorplan_agents.learned.episodes import Episodes
from floorplan_agents.learned.graph import graph_state
from floorplan_agents.learned.lookahead import (
    AHEAD,
    OVERLAP_TOLERANCE,
    PARTNERS,
    lookahead_features,
)
from floorplan_agents.learned.network import HEADS


def overlap(a, b):
    return (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).min() > OVERLAP_TOLERANCE


def centre(box):
    return (box[:2] + box[2:]) / 2


def spots_around(box, size):
    left, bottom, right, top = box
    for w, h in (size, size[::-1]):
        sides = product((top - h, bottom), (left - w, right))
        ends = product((right - w, left), (bottom - h, top))
        for corner in np.maximum(0, [*((x, y) for y, x in sides), *ends]):
            yield np.append(corner, np.add(corner, (w, h)))


def naive(boxes, now, candidate, die, netlist, terminal_centroids):
    later = sorted(range(now + 2, len(boxes)), key=lambda j: -netlist[now, j])
    ahead, rows = [now + 1, *later][:AHEAD], []
    placed = [*boxes[:now], candidate]
    extent = np.max(placed, axis=0)[2:]
    for j in ahead:
        partners = sorted(range(now - 1, -1, -1), key=lambda k: -netlist[j, k])[:PARTNERS]
        size = boxes[j, 2:] - boxes[j, :2]
        pulls = [(centre(placed[k]), netlist[j, k]) for k in [*partners, now]]
        pulls.append((terminal_centroids[j, :2], terminal_centroids[j, 2]))
        options = [
            (
                sum(weight * abs(centre(spot) - point).sum() for point, weight in pulls),
                np.maximum(extent, spot[2:]).prod() - extent.prod(),
            )
            for k in [*partners, now]
            for spot in spots_around(placed[k], size)
            if (spot[2:] <= die + OVERLAP_TOLERANCE).all()
            and not any(overlap(spot, box) for box in placed)
        ]
        best = options[0]
        for option in options:
            if np.dot(np.subtract(best, option), (1, 1 / len(ahead))) > OVERLAP_TOLERANCE:
                best = option
        rows.append((*best, *np.min(options, axis=0), size.prod()))
    wire, growth, least_wire, least_growth, area = np.transpose(rows)
    overall = wire.sum(), growth.mean(), least_wire.sum(), least_growth.mean(), least_growth.max()
    return [*overall, area[least_growth < 0.01].sum() / 2, 0, wire[0], least_growth[0]]


def seen_after(design, steps):
    episodes = Episodes(HEADS["list"], None, {"design": design, "order": "given"}, 1)
    episodes.reset()
    for _ in range(steps):
        episodes.step(np.zeros(1, int))
    seen = episodes.observation
    return seen, graph_state(episodes.graph, np.zeros(1, int), seen["macros"])


@pytest.mark.parametrize(
    ("name", "now"), [("hard:1", 0), ("hard:2", 5), ("hard:4", 10), ("expert:1", 15), ("n100", 14)]
)
def test_prospects_agree_with_plain_loops(name, now, monkeypatch, request):
    if name == "n100":
        name = request.getfixturevalue("data") / "gsrc/hard/n100.blocks"
    seen, at = seen_after(fe.load_design(name), now)
    die, macros, listed = at.die[0], seen["macros"][0].astype(float), seen["candidates"][0, :32:6]
    boxes = np.hstack([macros[:, 2:4], macros[:, 2:4] + macros[:, :2]]) * np.tile(die, 2)
    centres, halves = listed[:, :2] * die, listed[:, 18:20] / 2
    expected = np.array(
        [
            naive(boxes, now, box, die, at.graph.netlist[0], at.graph.terminal_centroids[0])
            for box in np.hstack([centres - halves, centres + halves])[listed[:, -1] > 0]
        ]
    )
    expected = (expected - expected[0]).clip(-4, 4)
    assert abs(expected).max() > 0.1
    compiled = lookahead_features(seen, at)
    np.testing.assert_allclose(compiled[0, :32:6][: len(expected)], expected, atol=1e-3)
    if len(macros) <= 32:  # as Python, a read out of bounds raises
        monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
        monkeypatch.setattr(lookahead, "_compiled", lookahead._compiled.__wrapped__)
        np.testing.assert_allclose(lookahead_features(seen, at), compiled, atol=1e-3)


def test_a_candidate_that_leaves_no_room_is_flagged():
    macros = [fe.Macro("small", 2, 2), fe.Macro("large", 8, 8)]
    seen, at = seen_after(fe.Design("tight", fe.Die(10, 10), macros), 0)
    listed = seen["candidate_actions"][0] >= 0
    y, x = np.divmod(seen["candidate_actions"][0, listed] % 100, 10)
    blocks = (x % 8 != 0) & (y % 8 != 0)
    stuck = lookahead_features(seen, at)[0, listed, lookahead.STUCK]
    assert 0 == blocks[0] < blocks.sum()
    assert stuck[blocks].all()
    assert not stuck[(x % 8 == 0) & (y % 8 == 0)].any()
