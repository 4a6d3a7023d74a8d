# DQN on all three inputs, with convolutions on a 64 x 64 frame.
#   lightning fit --config driving/dqn_frames
model:
  class_path: stepcredit.modules.driving.DQN
  init_args:
    sensors: {frame_pixels: 64}
    hidden_sizes: [128, 128, 128]
    discount: 0.98
    return_steps: 4
    learning_rate: 1.0e-3
    halving_updates: 10000
    target_every_updates: 50
    double_q: false
    advantage_learning: 0.7
    huber_delta: 10
data:
  class_path: stepcredit.datamodules.driving.DrivingData
  init_args:
    generated: 100
    validation: [generated-0, generated-1, generated-2, generated-3, generated-4, generated-5]
    test: [generated-10, generated-11, generated-12, generated-13, generated-14, generated-15]
    cars: 16
    batch_size: 64
    updates_per_step: 0.125
    warmup_steps: 5000
    replay_capacity: 100000
    epoch_updates: 2000
checkpoints: {monitor: val/pace}
trainer:
  accelerator: cpu  # the network is small
  max_steps: 50000
  max_epochs: -1
  num_sanity_val_steps: 0
  log_every_n_steps: 500
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.LapTimes
