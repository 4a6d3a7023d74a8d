# The DQN in HighwayEnv's traffic. It needs `pip install highway-env`.
#   lightning fit --config driving/highway
extends: bases/gymnasium
model:
  init_args:
    discount: 0.8  # as HighwayEnv's own example has it
    return_steps: 2
    halving_updates: 10000
    target_every_updates: 100
    double_q: true
    advantage_learning: 0.4
data:
  init_args:
    env: highway_env:highway-fast-v0
    rounds: [{epsilon: 0.2}, {epsilon: 0.1}]  # with more, most episodes end in an early crash
    # A step costs more than an update.
    updates_per_step: 1
    steps_per_delivery: 4
    warmup_steps: 200
trainer:
  max_steps: 20000
