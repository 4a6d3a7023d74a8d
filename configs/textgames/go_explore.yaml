# SAC that imitates the best route of scouts who return to an archive of states and explore.
#   lightning fit --config textgames/go_explore --data.story zork1
extends: bases/textgames
model:
  class_path: stepcredit.modules.textgames.SAC
  init_args:
    encoder:
      class_path: stepcredit.modules.textgames.HashEncoder
      init_args: {with_status: true}
    hidden_sizes: [256, 64]
    learning_rate: 1.0e-3
    imitation_weight: 100.0  # or a large reward nearby draws the actor off the route
    epsilon: {start: 0.0, end: 0.0}  # the scouts explore
data:
  init_args:
    environments: 1
    warmup_steps: 1
    batch_size: 48
    self_imitation: {episodes: 48, share: 0.75}
    go_explore: {scouts: 1, moves: 16}
    action_sources:
      - class_path: stepcredit.datamodules.textgames.DictionaryActions
trainer:
  max_time: "00:00:20:00"
  gradient_clip_val: 5
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.GameScores
      init_args: {last_episodes: 30}
