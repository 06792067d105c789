"""Suites, the leaderboard and measurements. Its Python modules are internal."""
