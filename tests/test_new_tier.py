"""A tier is one row: a copy of the package with two more rows has them everywhere."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from floorplan_env.errors import InputError
from floorplan_env.model.tiers import PlantedTier, Tier
from support.paths import ROOT

LAST_ROW = '    PlantedTier("expert", side=64, macros=32),\n'
GUIDE = (ROOT / "docs" / "development.md").read_text()
NEW_ROWS = re.search(r"## Adding a tier.*?```text\n(.*?)```", GUIDE, re.DOTALL)[1]
# It runs in the copy, and prints what it finds there.
SURVEY = """
import json, sys
import gymnasium as gym, pygame, requests
from typer.testing import CliRunner
import floorplan_env as fe
from floorplan_agents.advice import adviser
from floorplan_agents.baselines import GreedyPolicy
from floorplan_cli import app
from floorplan_env.planted import planted_placement
from floorplan_env.play import keys
from floorplan_env.play.app import App
from floorplan_env.play.session import Session
from floorplan_env.play.game_files import Request
from support.serving import ask, connected, serving

def command(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout

def episode(tier):
    env = gym.make(f"Floorplan/{tier.title()}-v0")
    observation, _ = env.reset(seed=7)
    steps, done = 0, False
    while not done:
        observation, _, done, _, info = env.step(observation["action_mask"].argmax())
        steps += 1
    design = fe.load_design(f"{tier}:7")
    planted = planted_placement(design)
    return {
        "steps": steps,
        "grid": observation["occupancy"].shape,
        "info": info,
        "graded": fe.grade(design, env.placement).score,
        "optimum": planted and fe.grade(design, planted).score,
    }

def opened_by(key):
    pygame.event.post(pygame.Event(pygame.KEYDOWN, key=ord(key), mod=0, unicode=key))
    window.frame(0)
    while session.activity:
        window.frame(0)
    return session.game.design.name

pygame.display.init()
session = Session(Request("easy"), {"greedy": adviser(GreedyPolicy())})
window = App(session, (1000, 800))
window.frame(0)
tiers = "crowded", "master"
with serving() as url, connected(url) as socket:
    found = {
        "help": [command(name, "--help") for name in ("info", "eval", "play")],
        "info": {tier: json.loads(command("info", f"{tier}:7", "--json")) for tier in tiers},
        "episodes": {tier: episode(tier) for tier in tiers},
        "buttons": list(window.screen.canvas.buttons),
        "key help": {binding.shown: binding.does for binding in keys.GROUPS["Games"]},
        "opened": [opened_by(key) for key in "56"],
        "resets": {tier: ask(socket, "reset", {"task": tier})["observation"] for tier in tiers},
        "rivals": {tier: requests.get(f"{url}/rivals?task={tier}").json() for tier in tiers},
        "page": requests.get(url).text,
    }
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-more-tiers")
    shutil.copytree(ROOT / "floorplan_env", folder / "floorplan_env")  # with its compiled kernels
    table = folder / "floorplan_env" / "model" / "tiers.py"
    table.write_text(table.read_text().replace(LAST_ROW, LAST_ROW + NEW_ROWS))
    paths = folder, ROOT, ROOT / "agents", ROOT / "benchmarks", ROOT / "tests"
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths)), "COLUMNS": "400"}
    survey = subprocess.run(
        [sys.executable, "-c", SURVEY], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert survey.returncode == 0, survey.stderr
    return json.loads(survey.stdout.splitlines()[-1])


def test_commands_take_them_and_name_them_in_their_help(found):
    for text in found["help"]:
        assert "expert, crowded, master" in text
    assert [info["macros"] for info in found["info"].values()] == [28, 48]


@pytest.mark.parametrize(("tier", "macros", "side"), [("crowded", 28, 36), ("master", 48, 72)])
def test_each_has_an_environment_that_plays_the_designs_of_its_name(found, tier, macros, side):
    episode = found["episodes"][tier]
    assert (episode["steps"], episode["grid"]) == (macros, [side, side])
    assert episode["info"]["score"] == pytest.approx(episode["graded"])


def test_the_planted_one_knows_its_own_optimum(found):
    episode = found["episodes"]["master"]
    assert episode["info"]["gap"] == pytest.approx(episode["optimum"] - episode["graded"])
    assert found["rivals"]["master"]["best_known"] > found["rivals"]["master"]["greedy"]


def test_the_window_has_their_buttons_and_keys(found):
    assert {"open crowded", "open master"} <= set(found["buttons"])
    assert found["key help"]["5, 6"] == "Crowded, Master"
    assert found["opened"] == ["crowded", "master"]


def test_the_server_plays_them_and_its_page_offers_them(found):
    crowded, master = found["resets"].values()
    assert [macro["id"] for macro in crowded["modules_remaining"][-3:]] == ["Z", "AA", "AB"]
    assert (master["total_modules"], master["canvas_width"]) == (48, 72)
    assert 0 < found["rivals"]["crowded"]["greedy"] < 1
    assert '<button data-task="crowded">Crowded</button>' in found["page"]
    assert '<button data-task="master">Master</button>' in found["page"]


def test_generated_designs_of_many_macros_wire_each_and_repeat_none_on_a_net():
    from floorplan_env.kernels.generator import generated_design
    from floorplan_env.model.tiers import macro_name

    names = [macro_name(index) for index in range(100)]
    nets = " ".join(
        "-".join(np.take(names, range(i, i + 20), mode="wrap")) for i in range(0, 100, 5)
    )
    design = generated_design(Tier("vast", 100, "2x3 4x4 " * 50, nets), seed=1)
    members = [{pin.node for pin in net.pins} for net in design.nets]
    assert set.union(*members) == set(names)
    assert {len(net) for net in members} == {20}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (lambda: Tier("Big", 20, "2x2 3x3", "AB"), "one lower-case word"),
        (lambda: Tier("big", 2_000, "2x2 3x3", "AB"), "from 1 to 1,024"),
        (lambda: Tier("big", 20, "2x2 3x3 4x4", "AB").reference, "C is on no net"),
        (lambda: Tier("big", 20, "2x2 3x3", "ABA").reference, "repeats a macro"),
        (lambda: PlantedTier("big", 30, 32), "48 cells for each"),
    ],
)
def test_a_row_that_the_generators_cannot_serve_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        row()
