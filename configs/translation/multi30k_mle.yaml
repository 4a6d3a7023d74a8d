# Multi30k German to English with maximum likelihood. Downloads 1.3 MB on first use.
#   lightning fit --config translation/multi30k_mle
model:
  class_path: stepcredit.modules.generation.MLE
  init_args:
    network:
      class_path: stepcredit.modules.generation.Transformer
      init_args: {preset: small, dropout: 0.15}
    label_smoothing: 0.1
    optimizer: {learning_rate: 2.5e-3, warmup_steps: 600, decay: inverse_sqrt}
data:
  class_path: stepcredit.datamodules.generation.Multi30k
  init_args: {direction: de-en, vocabulary_size: 4000, batch_tokens: 1500}
checkpoints: {monitor: val/bleu}
trainer:
  max_epochs: 14
  max_time: "00:00:44:00"
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.TranslationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.998}
