# The synthetic corpus. With 10,000 pairs, MLE alone would learn all that there is to learn.
extends: bases/translation
data:
  class_path: stepcredit.datamodules.generation.SyntheticTranslation
  init_args: {train_pairs: 4000}
trainer:
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.TranslationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.98}
