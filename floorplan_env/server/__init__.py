"""The tiers as an OpenEnv server, with a page to play them on. It needs the `openenv` extra."""
