model:
  class_path: stepcredit.modules.driving.DQN
  init_args: {hidden_sizes: [8]}
data:
  class_path: stepcredit.datamodules.driving.DrivingData
  init_args: {generated: 1, validation: [generated-10], collectors: 0, cars: 1, batch_size: 4,
              updates_per_step: 1, warmup_steps: 8, replay_capacity: 200, epoch_updates: 4}
trainer:
  max_steps: 4
  limit_val_batches: 0
