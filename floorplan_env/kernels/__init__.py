"""The engine's Numba kernels. They trust their input: `floorplan_env.envs` checks it.

`advance.advance` is the one compiled entry point, and all else is inlined into it. Called from
Python, each function here runs uncompiled, with NumPy's bounds checks.
"""
