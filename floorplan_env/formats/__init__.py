"""Readers and writers of design and placement files."""
