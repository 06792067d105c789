"""The generated systems on a chip, `soc:SEED[:MACROS]`. `docs/timing.md` describes them."""
