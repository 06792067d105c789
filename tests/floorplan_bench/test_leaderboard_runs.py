import json
import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

import floorplan_env as fe
from floorplan_agents import as_placer, load_agent
from floorplan_agents.training import train
from floorplan_bench.leaderboard.result import read_result
from floorplan_bench.leaderboard.run import output_lock
from floorplan_bench.leaderboard.verification import verify
from support.chat_server import ChatServer
from support.paths import TESTS

STALLING = "bench run reference --agent support.bench_agents:Stalling --seconds 60 --out r.json"


@pytest.fixture(autouse=True)
def _bench_agents(folder, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
    monkeypatch.setenv("AGENT_NOTES", str(folder))


@contextmanager
def started(module, arguments):
    with subprocess.Popen([sys.executable, "-m", module, *arguments.split()]) as process:
        try:
            yield process
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stalled():
    """The agent's process, and its parent."""
    until(Path("stalled").exists)
    return [psutil.Process(int(word)) for word in Path("stalled").read_text().split()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def check_whole_run(path):
    """It holds what `Stalling` places when nothing stops it, with Python's generator seeded."""
    seed = random.Random(0).randrange(1_000)
    checked = verify(read_result(Path(path)))
    assert checked.faults == []
    for regraded in checked.cases:
        design = regraded.case.problem.design
        own = as_placer(load_agent("random")).place(
            design, objective="score", seconds=60, seed=seed
        )
        assert regraded.placement == own


def test_a_run_holds_what_the_agent_places(printed):
    summary = printed(
        "bench run reference --agent anneal --moves 2000 --name mine --out r.json --json"
    )
    result = json.loads(Path("r.json").read_text())
    assert (summary["legal"], summary["lost"]) == (3, 0)
    assert (result["format"], result["version"]) == ("floorplan-result", 1)
    assert (result["suite"], result["agent"], result["source"]) == ("reference", "mine", "anneal")
    assert result["budget"] == {"seconds": 5, "moves": 2000}
    assert result["hardware"][0]["cores"]
    assert "numba" in result["versions"]
    for case in result["cases"]:
        design = fe.load_design(case["design"])
        own = load_agent("anneal", moves=2000).place(design, objective="score", seed=0)
        assert case["score"] == fe.grade(design, own).score
    assert printed("bench verify r.json --json")["verified"]
    assert not Path("r.json.partial").exists()


def test_a_checkpoint_is_named_by_its_hash(printed, samples):
    checkpoint = next(samples.glob("checkpoint*.safetensors"))
    printed(f"bench run reference --agent {checkpoint} --name learned --jobs 1 --out r.json")
    result, design = json.loads(Path("r.json").read_text()), fe.load_design("hard")
    own = as_placer(load_agent(checkpoint)).place(design, objective="score", seconds=None, seed=0)
    assert len(result["checkpoint"]) == 64
    assert result["cases"][2]["score"] == fe.grade(design, own).score


def test_a_fault_costs_one_case(call, printed):
    status, out, err = call(
        "bench run expert --agent support.bench_agents:Faulty --seconds 2 --jobs 1 "
        "--out r.json --json"
    )
    assert status == 0
    assert (json.loads(out)["lost"], json.loads(out)["cases"]) == (6, 20)
    reasons = [case.get("lost") for case in json.loads(Path("r.json").read_text())["cases"]]
    assert "RuntimeError: no idea" in reasons[0]
    assert "signal 6" in reasons[1]
    assert reasons[2] == "gave no answer within 3.5 s"
    assert "SystemExit" in reasons[3]
    assert reasons[4] == "its process exited with status 7"
    assert reasons[5].endswith(r"no file \udc80")
    assert str(TESTS) not in str(reasons)
    assert "expert:2000000 is lost" in err
    assert printed("bench verify r.json --json")["verified"]


@pytest.mark.filterwarnings("default::floorplan_env.FloorplanWarning")
def test_a_spoilt_placement_or_endless_warnings_cost_one_case(call):
    status, _, err = call(
        "bench run reference --agent support.bench_agents:Meddling --seconds 0.5 --jobs 1 "
        "--out r.json"
    )
    easy, medium, hard = json.loads(Path("r.json").read_text())["cases"]
    assert (status, hard["legal"]) == (0, True)
    assert "no macro 'Z'" in easy["lost"]
    assert "gave no answer" in medium["lost"]
    assert err.count("warning: thought") == 20


def test_a_language_model_is_named_in_its_result(printed, monkeypatch):
    with ChatServer() as server:
        server.answers = ['{"x": 0, "y": 0}']
        monkeypatch.setenv("API_BASE_URL", server.url)
        monkeypatch.setenv("MODEL_NAME", "tiny")
        printed("bench run reference:easy --agent llm --seconds 60 --jobs 1 --out r.json")
        server.shutdown()
    result = json.loads(Path("r.json").read_text())
    assert {request.body["model"] for request in server.requests} == {result["versions"]["model"]}
    (case,) = result["cases"]
    assert (result["tier"], case["design"], bool(case["placement"])) == ("easy", "easy", True)


def test_a_killed_run_goes_on(call, printed):
    with started("floorplan_cli", f"{STALLING} --jobs 1") as process:
        agent, _ = stalled()
        until(Path("r.json.partial").exists)
        status, _, err = call(STALLING)
        process.kill()
    assert status == 2
    assert "another command is still writing it" in err
    until(lambda: has_ended(agent))
    status, _, err = call(STALLING.replace("60", "30"))
    assert status == 2
    assert "part of a run with another budget" in err
    assert "another tier" in call("bench run reference:hard --agent greedy --out r.json")[2]
    printed(f"{STALLING} --jobs 1")
    assert Path("cases").read_text().split() == ["easy", "medium", "medium", "hard"]
    check_whole_run("r.json")


MINE = """
import os
from pathlib import Path

import helper
from floorplan_agents import as_placer, load_agent


class Mine:
    def __init__(self):
        self.seed = helper.SEED + int(Path("weights").read_text())
        with Path("log").open("a") as log:
            print("loaded", file=log)
        if Path("cache").exists():
            Path("cache").read_text()
        else:
            Path("cache").write_text("made once")

    def place(self, design, *, seed, **request):
        if design.name == "medium" and Path("retraining").exists():
            Path("weights").write_text("2")
            os._exit(1)
        return as_placer(load_agent("random")).place(design, seed=self.seed, **request)
"""
RUN_MINE = "bench run reference --agent mine:Mine --jobs 1 --out r.json"


@pytest.fixture
def cut_off(call):
    """A run that stopped before its last case, because its agent was retrained meanwhile."""
    Path("mine.py").write_text(MINE)
    Path("helper.py").write_text("SEED = 1")
    Path("weights").write_text("1")
    Path("retraining").touch()
    status, _, err = call(RUN_MINE)
    assert status == 2
    assert "(cache, helper.py, mine.py, weights) are not those that the run began with" in err
    Path("retraining").unlink()
    Path("weights").write_text("1")
    kept = json.loads(Path("r.json.partial").read_text())
    assert [case["design"] for case in kept["cases"]] == ["easy", "medium"]
    return kept


@pytest.mark.filterwarnings("default::floorplan_env.FloorplanWarning")
def test_a_run_goes_on_only_with_the_same_files(cut_off, call, folder):
    for path in map(Path, ["mine.py", "helper.py"]):  # `cut_off` has changed the weights
        text = path.read_text()
        path.write_text(f"{text}\n")
        status, _, err = call(RUN_MINE)
        assert status == 2
        assert "have changed since that run began" in err
        path.write_text(text)
    status, _, err = call(RUN_MINE)
    assert status == 0
    assert "Going on from 2 of 3" in err
    assert json.loads(Path("r.json").read_text())["checkpoint"] == cut_off["checkpoint"]
    assert str(folder) not in Path("r.json").read_text()

    # A run that kept no hash of its files goes by their dates.
    del cut_off["checkpoint"]
    Path("r.json.partial").write_text(json.dumps(cut_off))
    written = Path("r.json.partial").stat().st_mtime
    os.utime("weights", (written + 5, written + 5))
    assert "have changed since that run began" in call(RUN_MINE)[2]
    os.utime("r.json.partial", (written + 10, written + 10))
    status, _, err = call(RUN_MINE)
    assert status == 0
    assert "Going on from 2 of 3" in err


def test_a_cluster_that_loses_a_worker_gives_the_same_results(printed):
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --scheduler-file dask"
    sweep = "bench sweep easy --seeds 1 --steps 1 --config small.toml --json"
    Path("small.toml").write_text("envs = 8\nthreads = 1\n")
    with ExitStack() as stack:
        stack.enter_context(started("dask", f"scheduler --port 0 {local}"))
        own = f"worker --nthreads 1 --no-nanny --local-directory scratch {local}"
        workers = [stack.enter_context(started("dask", own)) for _ in range(2)]
        until(lambda: Path("dask").exists() and Path("dask").read_text().rstrip().endswith("}"))
        address = json.loads(Path("dask").read_text())["address"]
        with started("floorplan_cli", f"{STALLING} --scheduler {address}") as run:
            agent, worker = stalled()
            next(one for one in workers if one.pid == worker.pid).kill()
            assert run.wait(300) == 0
        until(lambda: has_ended(agent))
        far = printed(f"{sweep} --out far --scheduler {address}")
    check_whole_run("r.json")

    near = train("easy", "near", steps=1, envs=8, threads=1)
    assert far["mean_score"] > 0.5
    policy = "policy.safetensors"
    assert Path("far/seed-0", policy).read_bytes() == (near / policy).read_bytes()


def test_a_sweep_keeps_its_finished_runs(call, printed, samples):
    Path("runs/seed-0").mkdir(parents=True)
    Path("runs/seed-0/summary.json").write_bytes((samples / "sweep-run-v1.json").read_bytes())
    kept = json.loads(Path("runs/seed-0/summary.json").read_text())["evaluation"]
    summary = printed("bench sweep easy --seeds 1 --steps 3000 --out runs --json")
    assert summary["mean_score"] == kept["mean_score"]
    status, _, err = call("bench sweep easy --seeds 2 --steps 6000 --out runs")
    assert status == 2
    assert "other settings" in err
    with output_lock(Path("runs")):
        assert "still writing" in call("bench sweep easy --seeds 1 --steps 3000 --out runs")[2]
    Path("runs/seed-1").mkdir()
    assert "no run of a sweep" in call("bench sweep easy --seeds 2 --steps 3000 --out runs")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("refrence --agent greedy", "did you mean 'reference'"),
        ("tiers-v99 --agent greedy", "has no version 99"),
        ("gsrc:hard --agent greedy", "is not divided into tiers"),
        ("reference --agent gredy", "no agent or file is named"),
        ("reference --agent absent:make --jobs 1", "cannot start: absent:make: No module"),
        ("reference --agent planner", "run it on goals"),
        ("reference --agent greedy --seconds nan", "seconds is nan"),
        ("reference --agent greedy --jobs 0", "jobs"),
        ("reference --agent greedy --name ''", "agent"),
        ("reference --agent greedy --scheduler ''", "address is empty"),
        ("reference --agent greedy --out r.csv", "a result is JSON"),
        ("reference --agent greedy --out design.json", "something other than a result"),
    ],
)
def test_a_run_that_cannot_begin_says_why(call, folder, arguments, message):
    fe.save_design(fe.load_design("easy"), "design.json")
    status, out, err = call(f"bench run --out r.json {arguments}")
    assert (status, out) == (2, "")
    assert message in err
    assert [path.name for path in folder.iterdir()] == ["design.json"]
    assert fe.load_design("design.json").name == "easy"
