# The recommended second stage of any task: the paired estimator, or a group where that is better.
model:
  class_path: stepcredit.modules.generation.Paired
  init_args:
    rollouts: {count: 3, top_n: 5}
    optimizer: {learning_rate: 1.0e-4, warmup_steps: 20, decay: none}
trainer:
  num_sanity_val_steps: -1  # the starting weights compete for best.ckpt
  check_val_every_n_epoch: null
  log_every_n_steps: 10
