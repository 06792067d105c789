"""The engine's Numba kernels. They trust their input: `floorplan_env.envs` checks it.

`advance.advance` is the compiled entry point, which `planted.renew` precedes in a planted tier.
All else is inlined into them. Called from Python, each function here runs uncompiled, with
NumPy's bounds checks.
"""
