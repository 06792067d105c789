"""Suites of cases, runs of agents on them, and results that anyone can check."""
