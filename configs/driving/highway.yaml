# The DQN in HighwayEnv's traffic. It needs `pip install highway-env`.
#   lightning fit --config driving/highway
extends: bases/gymnasium
model:
  init_args:
    discount: 0.8  # as HighwayEnv's own example has it
    halving_updates: 10000
data:
  init_args:
    env: highway_env:highway-fast-v0
    # A step costs more than an update.
    updates_per_step: 1
    steps_per_delivery: 4
    warmup_steps: 200
trainer:
  max_steps: 20000
