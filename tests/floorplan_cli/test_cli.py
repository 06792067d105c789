"""The command line, as its users call it."""

import json
import re
import shutil
import signal
import subprocess
import sys
from functools import partial, wraps
from pathlib import Path
from unittest.mock import patch

import pytest
from PIL import Image

import floorplan_env as fe
from floorplan_agents.learned.checkpoint import LATEST, load_checkpoint
from floorplan_agents.learned.settings import Settings
from floorplan_env.model import feasibility
from support.paths import COMMAND


def run(*arguments, command=COMMAND):
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done


WITHOUT = """
import json, sys
modules, commands = json.loads(sys.argv[1])
sys.modules.update(dict.fromkeys(modules))
from floorplan_cli import main
for sys.argv[1:] in commands:
    try:
        main()
    except SystemExit as stop:
        print("status", stop.code)
"""


def run_without(modules, *commands):
    """Run the commands in one process that lacks these modules. Each prints its status."""
    return run(json.dumps([modules, commands]), command=[sys.executable, "-c", WITHOUT])


def write_easy(**positions):
    rows = {name: fe.Position(*at) for name, at in positions.items()}
    fe.save_placement(fe.Placement(fe.load_design("easy"), rows), "easy.json")


def test_help_needs_neither_numba_nor_torch():
    said = run_without(["numba", "torch", "pygame"], ["--help"]).stdout
    assert said.endswith("status 0\n")
    assert all(name in said for name in ("info", "place", "score", "show", "train", "eval"))


def test_info(printed):
    said = printed("info hard --dead-space 0.5 --json")
    expected = {"macros": 12, "terminals": 0, "nets": 10, "pins": 29, "macro_area": 290}
    assert said.items() >= expected.items()
    assert said["die"] == {"width": 20, "height": 20}
    assert "290 (18.1% of the die)" in printed("info hard")


def test_score_prints_the_grade_and_exits_with_1_if_illegal(call, printed):
    write_easy(A=(0, 0), B=(4, 0), C=(0, 3), D=(3, 3))
    expected = {"legal": True, "violations": 0, "hpwl": 8, "area": 63, "score": 0.881090}
    assert printed("score easy easy.json --json") == pytest.approx(expected, abs=1e-6)
    write_easy(A=(0, 0), B=(3, 0), C=(0, 3))
    status, out, err = call("score easy easy.json")
    assert (status, out.split()[:4]) == (1, ["legal", "NO", "violations", "2"])
    assert err.splitlines() == ["violation: D is missing", "violation: A overlaps B"]


@pytest.mark.parametrize("out", ["p.json", "p.pl"])
def test_place_score_and_eval_agree(printed, out):
    placed = printed(f"place hard:7 --agent random --seed 7 --out {out} --json")
    assert placed["legal"]
    assert printed(f"score hard:7 {out} --json") == placed
    evaluated = printed("eval hard --agent random --episodes 1 --seed 7 --json")
    assert (evaluated["mean_score"], evaluated["legal_rate"]) == (placed["score"], 1)


def test_an_illegal_placement_is_still_written(call):
    status, out, _ = call("place hard --agent random --dead-space 0.15 --out p.json --json")
    assert status == 1
    assert call("score hard p.json --dead-space 0.15 --json")[:2] == (1, out)


def test_show(call):
    call("place medium --agent greedy --out p.json")
    for arguments in ("medium --out none.png", "medium p.json --out p.gif --size 300"):
        assert call(f"show {arguments}")[:2] == (0, "")
    with Image.open("p.gif") as gif, Image.open("none.png") as png:
        assert (max(gif.size), max(png.size), gif.n_frames) == (300, 1000, 8)


def test_a_users_agent_may_print(folder):
    Path("mine.py").write_text(
        "import os\n"
        "print('importing')\n"
        "class Agent:\n"
        "    def act(self, observation):\n"
        "        os.write(1, b'acting')\n"
        "        return observation['action_mask'].argmax()\n"
    )
    done = run("eval", "easy", "--agent", "mine:Agent", "--episodes", 2, "--json")
    assert json.loads(done.stdout)["legal_rate"] == 1
    assert done.stderr.count("acting") == 8


def test_an_error_in_a_users_agent_is_bad_input(call, folder, monkeypatch):
    Path("broken.py").write_text("class Agent:\n    def act(self, observation):\n        1 / 0\n")
    monkeypatch.syspath_prepend(folder)
    status, _, err = call("place easy --agent broken:Agent")
    assert (status, "broken.py, line 3: ZeroDivisionError" in err) == (2, True)


@pytest.mark.filterwarnings("default::floorplan_env.FloorplanWarning")
def test_a_warning_is_one_line_on_standard_error(call):
    write_easy(A=(0, 0))
    status, out, err = call("score easy:1 easy.json --json")
    assert (status, json.loads(out)["violations"]) == (1, 3)
    assert err.startswith("warning: easy.json: made for the design 'easy', not 'easy:1'\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("info absent.json", "absent.json: No such file"),
        ("info [red]x[/red].txt", "[red]x[/red].txt: not a design"),
        ("info hard:x", "give a seed"),
        ("info hard --dead-space -1", "dead space is -1"),
        ("score easy absent.pl", "absent.pl: No such file"),
        ("show easy --out p.jpg", "not a picture format"),
        ("place easy --out p.txt", "not a placement format"),
        ("place easy --out tiny.pl/p.json", "is not a folder"),
        ("place easy --agent greedy --grid 2000", "grid is 2000"),
        ("place easy --agent greedy --order size", "choose from given, area, connected"),
        ("place easy --agent .", "no checkpoint can be read"),
        ("place tiny.blocks --out tiny.pl", "a file of the design itself"),
        ("place design-v1.json --out ./design-v1.json", "a file of the design itself"),
        ("eval easy:1 --agent greedy --reference", "not a tier"),
        ("train easy --out tiny.pl --steps 1", "choose another folder"),
        ("bench speed --only steps", "choose from stepping, annealing"),
        ("bench speed --design hard --maskplace .", "place_env.py: missing"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(call, samples, arguments, message):
    shutil.copytree(samples / "bookshelf", ".", dirs_exist_ok=True)
    shutil.copy(samples / "design-v1.json", ".")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = call(arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("error: ")
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_without_the_extra_checkpoints_play_and_training_names_it(folder, samples):
    extra = ["torch", "stable_baselines3", "sb3_contrib", "tensorboard"]
    agents = str(samples / "checkpoint-v1.safetensors"), "pretrained"
    places = [["place", "hard", "--agent", agent, "--samples", "2"] for agent in agents]
    done = run_without(extra, ["train", "easy"], *places)
    assert "[train]" in done.stderr
    assert re.findall(r"^status (.*)", done.stdout, re.MULTILINE) == ["2", "0", "0"]


def test_train_then_place_and_score_on_a_real_benchmark(printed, data, hasty_greedy):
    design = data / "gsrc/hard/n100.blocks"
    trained = printed(f"train {design} --steps 1 --envs 8 --json")
    assert (
        trained["baselines"]["greedy"]["mean_score"] > trained["baselines"]["random"]["mean_score"]
    )
    assert Path(trained["picture"]).read_bytes().startswith(b"\x89PNG")
    placed = printed(f"place {design} --agent {trained['checkpoint']} --out n100.pl --json")
    assert (placed["legal"], placed["score"]) == (True, trained["mean_score"])
    assert printed(f"score {design} n100.pl --json") == placed


def test_ctrl_c_leaves_a_run_that_resumes(call, monkeypatch):
    def interrupt(update):
        if update.steps:
            signal.raise_signal(signal.SIGINT)
        return ""

    with monkeypatch.context() as patched:
        patched.setattr("floorplan_cli.training._progress_note", interrupt)
        status, _, said = call("train easy:1 --envs 8 --seconds 600")
    assert (status, "--resume --out runs/easy_1-1" in said) == (130, True)
    status, out, err = call("train easy:1 --resume --seconds 0.001")
    assert (status, "Training from step" in err) == (0, True)
    assert [line.split()[0] for line in out.splitlines()[3:6]] == ["trained", "greedy", "random"]


def test_a_killed_run_resumes_to_the_same_bytes(call, folder):
    (folder / "mine.toml").write_text("envs = 8\nseed = 5\nseconds = 600")
    arguments = ["train", "easy:1", "--config", "mine.toml", "--out", "cut"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "steps" in line)
        process.kill()
    steps = load_checkpoint(folder / "cut").run.steps + 100
    for more in ("--out cut --resume", "--out whole"):
        assert call(f"train easy:1 --config mine.toml --steps {steps} {more}")[0] == 0
    assert (folder / "cut" / LATEST).read_bytes() == (folder / "whole" / LATEST).read_bytes()


def test_the_policy_report_agrees_with_eval(printed, monkeypatch):
    monkeypatch.setattr("floorplan_bench.policies.SAMPLES", 3)
    rows = printed("bench policies --tier hard --episodes 2 --seconds 0.05 --json")["results"]
    greedy, _, _, one, best, anneal = rows
    same = printed("eval hard --agent pretrained --samples 3 --episodes 2 --seed 1000000 --json")
    assert one["mean_score"] < best["mean_score"] == same["mean_score"]
    assert one["lead"] == pytest.approx(one["mean_score"] - greedy["mean_score"])
    assert one["gap_closed"] == pytest.approx(one["lead"] / anneal["lead"])
    assert "2 of 2" in printed("bench policies --tier easy --episodes 2 --seconds 0.01")


def test_the_speed_report_gives_ratios_of_its_own_rates(printed, monkeypatch, brief_turns):
    from floorplan_bench.speed import annealing, environments, proxy, stepping, training

    def with_few_environments(make):
        return wraps(make)(lambda count, *more: make(8, *more))

    for name in ("batched_hard", "fill"):
        monkeypatch.setattr(environments, name, with_few_environments(getattr(environments, name)))
    for module in (proxy, stepping):
        monkeypatch.setattr(module, "load_design", lambda name: fe.load_design("expert:0:30"))
    monkeypatch.setattr(annealing, "SIZES", (30, 40))
    monkeypatch.setattr(training, "Settings", partial(Settings, envs=8, epochs=1, width=8))
    topics = "--only stepping --only annealing --only proxy --only training"
    measures = printed(f"bench speed {topics} --design hard --rounds 1 --json")["measures"]
    median = {key: measure["median"] for key, measure in measures.items()}
    assert median["batched_to_cartpole"] == pytest.approx(median["batched"] / median["cartpole"])
    assert median["single_to_cartpole"] == pytest.approx(median["single"] / median["cartpole"])
    assert min(median[key] for key in ("design", "two_threads", "warm_start")) > 0
    assert (
        min(median[f"{key}_tenfold"] for key in ("batched", "annealing", "proxy", "training")) > 0
    )
    assert 0 < median["training_environment"] < 100


def test_train_compares_with_a_legal_greedy_where_its_own_options_give_none(
    catalogue_data, printed, hasty_greedy
):
    task = "gsrc:n100-course-soft"
    assert not printed(f"eval {task} --agent greedy --order area --json")["legal_rate"]
    greedy = printed(f"train {task} --order area --steps 1 --envs 8 --json")["baselines"]["greedy"]
    assert greedy["legal_rate"] == 1
    assert greedy == printed(f"eval {task} --agent greedy --seed 1000000 --json")


def test_place_checks_once_that_the_macros_fit(printed):
    with patch.object(feasibility, "FreeSpace", wraps=feasibility.FreeSpace) as free_space:
        printed("place hard:7 --moves 1000")
    assert free_space.call_count == 1
