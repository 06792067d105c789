"""The intent store: one hash-chained log, and all that is derived from it."""
