# RL on your own corpus, from a checkpoint of translation/mle.
#   lightning fit --config translation/rl --config corpus.yaml \
#     --model.init_from runs/mle/checkpoints/best.ckpt
extends: [bases/rl, bases/translation]
model:
  init_args:
    search: {validation_beam_size: 5}
data:
  class_path: stepcredit.datamodules.generation.Translation
  init_args: {batch_tokens: 1000}
trainer:
  max_steps: 1000
  val_check_interval: 200
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.TranslationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.995}
