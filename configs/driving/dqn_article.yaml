# The settings of the article and of its author's code.
#   lightning fit --config driving/dqn_article
model:
  class_path: stepcredit.modules.driving.DQN
  init_args:
    sensors:
      reference_m: [0, 50, 100, 150, 200, 250, 300, 350]
      road_edges: false
      bends: false
      frame_pixels: 64
    discount: 0.95
    return_steps: 1
    learning_rate: 3.0e-4
    target_every_updates: 320
data:
  class_path: stepcredit.datamodules.driving.DrivingData
  init_args:
    generated: 100
    validation: [generated-0, generated-1, generated-2, generated-3, generated-4, generated-5]
    test: [generated-10, generated-11, generated-12, generated-13, generated-14, generated-15]
    cars: 16
    batch_size: 32
    updates_per_step: 0.125
    warmup_steps: 5000
    replay_capacity: 100000
    epoch_updates: 2000
checkpoints: {monitor: val/pace}
trainer:
  accelerator: cpu  # the network is small
  max_steps: 300000
  max_epochs: -1
  num_sanity_val_steps: 0
  log_every_n_steps: 500
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.LapTimes
