"""The `intent` commands, which `group` gathers, and `bench intent`."""
