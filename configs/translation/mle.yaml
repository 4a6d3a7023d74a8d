# Maximum likelihood on your own corpus, with the small preset. docs/translation.md has the formats.
#   lightning fit --config translation/mle --config corpus.yaml
model:
  class_path: stepcredit.modules.generation.MLE
  init_args:
    network:
      class_path: stepcredit.modules.generation.Transformer
      init_args: {preset: small}
    optimizer: {learning_rate: 2.0e-3, warmup_steps: 600, decay: inverse_sqrt}
data:
  class_path: stepcredit.datamodules.generation.Translation
checkpoints: {monitor: val/bleu}
trainer:
  max_epochs: 15
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.TranslationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
