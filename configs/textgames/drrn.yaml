# DRRN with the settings of Hausknecht et al. (2020), and the fast encoder.
#   lightning fit --config textgames/drrn --data.story zork1
model:
  class_path: stepcredit.modules.textgames.DRRN
data:
  class_path: stepcredit.datamodules.textgames.TextGameData
  init_args: {batch_size: 64, replay_capacity: 500000}
checkpoints: {monitor: episodes/score}
trainer:
  accelerator: cpu  # the networks are small, and the games run there
  max_steps: 50000
  max_epochs: -1
  gradient_clip_val: 5
  log_every_n_steps: 100
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.GameScores
