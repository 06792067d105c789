"""The policy that `floorplan train` learns, and its checkpoints. None of it needs torch.

- `graph` turns a netlist into the encoder's inputs, once for each design. Treating nets as springs,
  it works out how placed macros and terminals pull on a macro through those still to come.
- `lookahead` gives the wire and the area that each candidate position leaves to the next macros.
- `network` has the encoder, the two heads and the critic. No weight depends on the die's size or on
  the number of macros.

Checkpoints depend on the network and on the meaning of its inputs: a change to either needs a
new `checkpoint.POLICY`, beside the old one.
"""
