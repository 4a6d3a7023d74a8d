# RAND: eleven fixed commands at random, or the valid ones with --model.valid_actions true.
#   lightning fit --config textgames/rand --data.story zork1
model:
  class_path: stepcredit.modules.textgames.RAND
data:
  class_path: stepcredit.datamodules.textgames.TextGameData
checkpoints: {monitor: episodes/score}
trainer:
  accelerator: cpu  # the networks are small, and the games run there
  max_steps: 1200  # with the warm-up, at least 100 episodes
  max_epochs: -1
  log_every_n_steps: 100
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.GameScores
