# Maximum likelihood on your own captioned photographs. docs/captioning.md has the formats.
#   lightning fit --config captioning/mle --config photos.yaml
model:
  class_path: stepcredit.modules.generation.MLE
  init_args:
    network:
      class_path: stepcredit.modules.generation.TopDown
      init_args: {hidden: 256, embedding: 192, attention: 128}
    label_smoothing: 0.1
    optimizer: {learning_rate: 3.0e-3, warmup_steps: 200, decay: inverse_sqrt}
    search: {beam_size: 3, max_length: 32, allow_unknown: false}
data:
  class_path: stepcredit.datamodules.generation.Captioning
  init_args: {words: {punctuation: drop, min_count: 2}, vocabulary_size: 12000}
checkpoints: {monitor: val/cider}
trainer:
  max_epochs: 10
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.CaptioningMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.995}
