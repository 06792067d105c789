"""A reading of version 1, made again from the bytes that were stored with it.

Version 1 kept too little to time by: no early latencies, no maximum delays, and no list of what it
left out.
"""

from dataclasses import replace

from floorplan_env.errors import InputError
from floorplan_env.model.unchecked import Unchecked
from planner_wrapper.readers.evaluation import evaluate
from planner_wrapper.readers.folders import StoredFolders
from planner_wrapper.readers.reading import VERSION, Reading


def upgraded(reading: Reading, content: bytes) -> Reading:
    """Read the file again. If it now reads otherwise, the old reading stands, as a guess."""
    if reading.version == VERSION:
        return reading
    try:
        again = evaluate(
            Reading(reading.kind, reading.content_sha256, reading.given),
            reading.kind,
            content,
            lambda: StoredFolders(dict(reading.files), reading.given.prelude),
        )
    except InputError as error:
        cause = str(error)
    else:
        if _outline(again) == _outline(reading):
            return again
        cause = "it looks at files that were not stored"
    message = f"the stored {reading.kind} file cannot be read in full ({cause}); store it again"
    return replace(reading, unchecked=(Unchecked("guessed", reading.kind, message),))


def _outline(reading: Reading) -> object:
    """What both versions read alike."""
    periods = [
        {clock.name: clock.period_ns for clock in one.mode.clocks if clock.name not in generated}
        for one in reading.modes
        for generated in [{clock.name for clock in one.generated}]
    ]
    return reading.files, periods, [view.name for view in reading.views], reading.domains
