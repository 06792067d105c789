"""The reference page of the training settings that have no option on the command line."""

from collections.abc import Iterator

from floorplan_agents.learned.settings import Settings
from reference import table


def training_page() -> Iterator[str]:
    """A table of the settings that describe themselves."""
    yield "# Training settings"
    yield "Give these in [a `--config` file, or as keywords of `train`](../training.md#settings)."
    rows = [
        (f"`{name}`", "" if field.default is None else f"{field.default:,}", field.description)
        for name, field in Settings.model_fields.items()
        if field.description
    ]
    yield table(("Setting", "Default", "Meaning"), rows)
