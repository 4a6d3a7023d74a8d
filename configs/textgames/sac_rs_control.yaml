# Plain SAC with the discount and reward scale to which SAC+RS amounts: see docs/sac.md.
#   lightning fit --config textgames/sac_rs_control --data.story zork1
model:
  class_path: stepcredit.modules.textgames.SAC
  init_args:
    discount: 0.9426
    reward_scale: 0.9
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
