# DQN in the real Trackmania. docs/guides/trackmania.md shows how to set it up.
#   lightning fit --config driving/trackmania --data.maps '[lap.csv]'
extends: bases/dqn
model:
  init_args:
    sensors: {road_edges: false}  # the game does not tell where the road ends
    learning_rate: 5.0e-4
    halving_updates: 100000
data:
  class_path: stepcredit.datamodules.driving.trackmania.TrackmaniaData
trainer:
  max_steps: 300000  # at ten steps a second, a night
