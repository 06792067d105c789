import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["SDL_VIDEODRIVER"] = "dummy"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def data():
    """The folder of public benchmark files."""
    folder = Path(os.environ.get("FLOORPLAN_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "gsrc").is_dir():
        pytest.skip(f"no benchmark files in {folder}; set FLOORPLAN_DATA")
    return folder


@pytest.fixture(scope="session")
def samples():
    """A file of every released format version. They never change."""
    return ROOT / "tests" / "samples"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI: {report.longrepr}"
    return report
