"""`Design-v1` and `Refine-v0`: the environments over `kernels.exact`."""
