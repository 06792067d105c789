"""What a figure was measured on."""

import platform
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from floorplan_env.processes import cores


@cache
def hardware() -> dict[str, Any]:
    listing = Path("/proc/cpuinfo")  # on Linux, `platform` does not know the model
    found = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    processor = found[1] if found else platform.processor() or platform.machine()
    system = f"{platform.system()} {platform.machine()}"
    return {"processor": processor, "system": system, "cores": cores()}


def versions() -> dict[str, str]:
    packages = ("floorplan-env", "gymnasium", "numba", "numpy")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}
