"""The window of `floorplan play`. `session` holds what happens in it, and `app` shows that."""

import floorplan_env.drawing.window  # noqa: F401 (it loads pygame without its greeting)
