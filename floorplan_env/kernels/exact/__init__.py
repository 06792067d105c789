"""Episodes in exact coordinates, on designs of any size, for `Design-v1` and `Refine-v0`.

`prepare.prepare` lays out a design, `construct.advance` steps `Design-v1`, and `refine.advance`
steps `Refine-v0`. Both move macros with `moves`, in the free space that `space` keeps.
`reserve.keep_room` follows `construct.advance` under the option `keep_room`.
"""
