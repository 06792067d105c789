"""Helpers that several test files share. No test imports another."""
