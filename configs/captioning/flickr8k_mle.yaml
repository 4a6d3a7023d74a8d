# Flickr8k with a small Top-Down captioner and maximum likelihood. The first run extracts features.
# The files below are sought in the current folder, then under STEPCREDIT_DATA.
#   lightning fit --config captioning/flickr8k_mle
model:
  class_path: stepcredit.modules.generation.MLE
  init_args:
    network:
      class_path: stepcredit.modules.generation.TopDown
      init_args: {hidden: 256, embedding: 192, attention: 128, dropout: 0.3}
    label_smoothing: 0.1
    optimizer: {learning_rate: 3.0e-3, warmup_steps: 200, decay: inverse_sqrt}
    search: {beam_size: 3, max_length: 24, allow_unknown: false}
data:
  class_path: stepcredit.datamodules.generation.Captioning
  init_args:
    name: Flickr8k
    train:
      annotations: flickr8k/Flickr8k.token.txt
      images: flickr8k/images
      only: flickr8k/Flickr_8k.trainImages.txt
    validation:
      annotations: flickr8k/Flickr8k.token.txt
      images: flickr8k/images
      only: flickr8k/Flickr_8k.devImages.txt
    test:
      annotations: flickr8k/Flickr8k.token.txt
      images: flickr8k/images
      only: flickr8k/Flickr_8k.testImages.txt
    vision: {name: facebook/dinov2-small, image_size: 168, grid: 4}
    words: {punctuation: drop, min_count: 5}
    batch_tokens: 1200
checkpoints: {monitor: val/cider}
trainer:
  max_epochs: 12
  max_time: "00:00:38:00"
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.CaptioningMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.995}
