spec_version: 1
name: floorplan
version: 0.1.0
description: Place a chip's macros on a grid, for short wires and a small area.
type: space
runtime: fastapi
port: 8000 # in the image, where OpenEnv's Docker providers look for it
validation:
  reward:
    # A step pays the change in running score, which an overlap lowers. A return lies in [0, 1].
    range: [-1.0, 1.0]
    oracle_tolerance: 0.0
    floor_margin: 0.1
  resources:
    cpu: 1.0
    memory_mb: 1024
    disk_mb: 2048
    episode_timeout_s: 600.0
  network:
    mode: no-network
  capabilities:
    verifier:
      kind: reward_channel
  types:
    tags: [optimization, chip-design]
