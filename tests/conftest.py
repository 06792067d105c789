import gc
import json
import os
import shlex
import signal
import sys
from functools import cache
from pathlib import Path

import pytest
import typer.main
from hypothesis import HealthCheck, settings

from floorplan_cli import main
from support.paths import ROOT, SAMPLES

os.environ["SDL_VIDEODRIVER"] = "dummy"
# A run in the background ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_get_command = cache(typer.main.get_command)  # else each call builds the parsers of all commands


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache."""
    os.environ["FLOORPLAN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def _shared_compilation(request, _own_cache):
    if given := getattr(request.config, "workerinput", None):
        from support.compiling import compile_share

        compile_share(int(given["workerid"].removeprefix("gw")), given["workercount"])


@pytest.fixture(scope="session")
def data():
    """The folder of public benchmark files."""
    folder = Path(os.environ.get("FLOORPLAN_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "gsrc").is_dir():
        pytest.skip(f"no benchmark files in {folder}; set FLOORPLAN_DATA")
    return folder.resolve()


@pytest.fixture
def catalogue_data(data, monkeypatch):
    """Catalogue names lead to the public benchmark files."""
    monkeypatch.setenv("FLOORPLAN_DATA", str(data))


@pytest.fixture(scope="session")
def samples():
    """A file of every released format version. They never change."""
    return SAMPLES


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def brief_turns(monkeypatch):
    """Each workload of a speed benchmark runs once a round."""
    from floorplan_bench.speed.timing import seconds_per_unit

    monkeypatch.setattr(seconds_per_unit, "__defaults__", (1e-9,))


@pytest.fixture
def call(folder, monkeypatch, capsys):
    """Run a `floorplan` command in this process, for its status and both outputs."""
    monkeypatch.setattr(typer.main, "get_command", _get_command)

    def call(arguments):
        monkeypatch.setattr(sys, "argv", ["floorplan", *shlex.split(arguments)])
        monkeypatch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        said = [line for line in err.splitlines(keepends=True) if not line.startswith("Compiling")]
        return stop.value.code, out, "".join(said)

    return call


@pytest.fixture
def printed(call):
    """What a command that succeeds prints, parsed if it is JSON."""

    def printed(arguments):
        status, out, err = call(arguments)
        assert status == 0, err
        return json.loads(out) if "--json" in arguments else out

    return printed


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported stays, so the garbage collector need never search it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI: {report.longrepr}"
    return report
