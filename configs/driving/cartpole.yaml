# The same DQN on a Gymnasium environment. Name another with --data.env.
#   lightning fit --config driving/cartpole
extends: bases/gymnasium
model:
  init_args:
    hidden_sizes: [128, 128]
    discount: 0.99
    return_steps: 8
    learning_rate: 5.0e-3
    target_every_updates: 20
    advantage_learning: 0.5
data:
  init_args:
    env: CartPole-v1
    reward_scale: 0.1  # values of up to 100 would take long to grow
    rounds: [{epsilon: 0.8}, {epsilon: 0.5}, {epsilon: 0.3}, {epsilon: 0.1}]
    updates_per_step: 0.25
trainer:
  max_steps: 10000
