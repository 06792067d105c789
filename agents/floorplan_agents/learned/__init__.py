"""The policy that `floorplan train` learns, and its checkpoints. None of it needs torch.

Checkpoints depend on the network and on the meaning of its inputs: a change to either needs a
new `checkpoint.POLICY`, beside the old one.
"""
