"""The generated systems on a chip, `soc:SEED[:MACROS]`."""
