"""Agents for `bench run`, as a user might write them. Files in the run's folder steer them."""

import faulthandler
import io
import itertools
import os
import random
import sys
import time
import warnings
from pathlib import Path

from floorplan_agents import as_placer, load_agent


class Greedy:
    def place(self, design, **request):
        self.before(design.name)
        return as_placer(load_agent("greedy")).place(design, **request)


class Faulty(Greedy):
    def before(self, name):
        print("thinking")
        match name:
            case "expert:2000000":
                raise RuntimeError("no idea")
            case "expert:2000001":
                os.abort()
            case "expert:2000002":
                time.sleep(600)
            case "expert:2000003":
                raise SystemExit(3)
            case "expert:2000004":
                if not os.fork():
                    time.sleep(600)
                os._exit(7)
            case "expert:2000005":
                raise OSError("no file \udc80")
            case "expert:2000006":
                os.fork()
            case "expert:2000007":
                sys.stderr = io.StringIO()
            case "expert:2000009":
                faulthandler.cancel_dump_traceback_later = end_between_cases


def end_between_cases():
    time.sleep(0.2)
    os._exit(1)


class Meddling(Greedy):
    def before(self, name):
        if name == "medium":
            for count in itertools.count():
                warnings.warn(f"thought {count}", stacklevel=1)

    def place(self, design, **request):
        placement = super().place(design, **request)
        if design.name == "easy":
            object.__setattr__(placement, "macros", {"Z": placement.macros["A"]})
        return placement


class Stalling:
    """Notes each case and its process, and stalls the first time that it is given `medium`."""

    def place(self, design, *, seed, **request):
        folder = Path(os.environ["AGENT_NOTES"])
        with (folder / "cases").open("a") as cases:
            print(design.name, file=cases)
        if design.name == "medium" and not (folder / "stalled").exists():
            (folder / "draft").write_text(f"{os.getpid()} {os.getppid()}")
            (folder / "draft").rename(folder / "stalled")
            time.sleep(600)
        own_seed = random.randrange(1_000)  # the run seeds this generator too
        return as_placer(load_agent("random")).place(design, seed=own_seed, **request)
