"""The exceptions that end a run before its last step."""

from floorplan_env.errors import FloorplanError


class RunStopped(Exception):
    """The run cannot go on. The message is the reason."""


class BudgetSpent(RunStopped):
    """A budget has run out, which is no failure if the goal is met."""


class OptionUnresponsive(RunStopped, FloorplanError):
    """An option's `starts` or `work` gave no answer within its `patience_sec`."""
