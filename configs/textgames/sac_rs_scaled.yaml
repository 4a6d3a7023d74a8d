# SAC+0.1·RS: SAC with a tenth of the shaped reward.
#   lightning fit --config textgames/sac_rs_scaled --data.story zork1
model:
  class_path: stepcredit.modules.textgames.SAC
  init_args:
    shaping: {scale: 0.1}
data:
  class_path: stepcredit.datamodules.textgames.TextGameData
checkpoints: {monitor: episodes/score}
trainer:
  accelerator: cpu  # the networks are small, and the games run there
  max_steps: 50000
  max_epochs: -1
  gradient_clip_val: 5
  log_every_n_steps: 100
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.GameScores
