"""Where the checkout, the samples and the installed command are."""

import sys
from pathlib import Path

TESTS = Path(__file__).parent.parent
ROOT = TESTS.parent
SAMPLES = TESTS / "samples"
COMMAND = [str(Path(sys.executable).with_name("floorplan"))]
