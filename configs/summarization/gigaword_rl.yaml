# Gigaword with RL on ROUGE-L, from a checkpoint of summarization/gigaword_mle.
#   lightning fit --config summarization/gigaword_rl \
#     --model.init_from runs/gigaword_mle/checkpoints/best.ckpt
extends: [bases/rl, bases/gigaword]
model:
  init_args:
    optimizer: {learning_rate: 5.0e-4}
    search: {validation_beam_size: 4, max_length: 24, no_repeat_ngram: 2, allow_unknown: false}
data:
  init_args:
    batch_tokens: 1500
trainer:
  max_steps: 900
  val_check_interval: 150
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.SummarizationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.995}
