# SAC with the paper's settings and the fast encoder. It needs no download.
#   lightning fit --config textgames/sac                      # the bundled game
#   lightning fit --config textgames/sac --data.story zork1   # a name, or a story file
model:
  class_path: stepcredit.modules.textgames.SAC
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
