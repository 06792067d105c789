import tomllib
import zipfile

from hatchling.builders.wheel import WheelBuilder

from support.paths import ROOT


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(tmp_path):
    hatch = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]
    packages = [ROOT / name for name in hatch["build"]["targets"]["wheel"]["packages"]]
    sources = {
        path.relative_to(package.parent).as_posix()
        for package in packages
        for path in package.rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources
    names = (
        "floorplan_env",
        "floorplan_agents",
        "planner_wrapper",
        "floorplan_bench",
        "floorplan_cli",
    )
    assert {f"{name}/py.typed" for name in names} <= sources
