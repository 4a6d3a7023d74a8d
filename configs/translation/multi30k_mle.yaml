# Multi30k German to English with maximum likelihood. Downloads 1.3 MB on first use.
#   lightning fit --config translation/multi30k_mle
extends: translation/mle
model:
  init_args:
    network:
      init_args: {dropout: 0.15}
    label_smoothing: 0.1
    optimizer: {learning_rate: 2.5e-3}
data:
  class_path: stepcredit.datamodules.generation.Multi30k
  init_args: {direction: de-en, vocabulary_size: 4000, batch_tokens: 1500}
trainer:
  max_epochs: 14
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.TranslationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.998}
