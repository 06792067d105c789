"""The window of `floorplan play`. `session` holds what happens in it, and `app` shows that."""
