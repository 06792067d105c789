"""The reference page of the training settings that have no option on the command line."""

from collections.abc import Iterator

from floorplan_agents.learned.settings import Settings


def training_page() -> Iterator[str]:
    """A table of the settings that describe themselves."""
    yield "# Training settings"
    yield "Give these in [a `--config` file, or as keywords of `train`](../training.md#settings)."
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in Settings.model_fields.items():
        if field.description:
            default = "" if field.default is None else f"{field.default:,}"
            rows.append(f"| `{name}` | {default} | {field.description} |")
    yield "\n".join(rows)
