"""The Tcl package `ieda`, and the Python process that answers it."""

from pathlib import Path

FOLDER = Path(__file__).parent
