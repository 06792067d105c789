"""The generator of realistic designs, whose names are `chip:SEED` and `chip:SEED:MACROS`."""

from floorplan_env.chips.generator import ChipGenerator, generate, is_chip_name, named_chip

__all__ = ["ChipGenerator", "generate", "is_chip_name", "named_chip"]
