"""Block-level static timing and power. `docs/timing.md` states the model."""
