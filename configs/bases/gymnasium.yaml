# What the configs of Gymnasium environments share.
model:
  class_path: stepcredit.modules.driving.DQN
data:
  class_path: stepcredit.datamodules.driving.GymnasiumData
checkpoints: {monitor: val/return}
trainer:
  accelerator: cpu  # the network is small
  max_epochs: -1
  num_sanity_val_steps: 0
  log_every_n_steps: 500
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.EpisodeReturns
