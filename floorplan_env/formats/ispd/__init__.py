"""Bookshelf placement sets: an `.aux` that lists `.nodes`, `.nets`, `.wts`, `.pl` and `.scl`."""

from floorplan_env.formats.ispd.reader import read_chip

__all__ = ["read_chip"]
