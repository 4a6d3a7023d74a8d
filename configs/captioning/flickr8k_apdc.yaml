# Flickr8k with APG+APDC on CIDEr, from a checkpoint of captioning/flickr8k_mle.
#   lightning fit --config captioning/flickr8k_apdc \
#     --model.init_from runs/flickr8k_mle/checkpoints/best.ckpt
model:
  class_path: stepcredit.modules.generation.APG
  init_args:
    rollouts: {count: 3, top_n: 10}
    correction:
      class_path: stepcredit.modules.generation.Correction
      init_args: {alpha: 1.0, beta: 0.02}  # CIDEr spreads wider than BLEU
    optimizer: {learning_rate: 1.2e-3, warmup_steps: 100, decay: inverse_sqrt}
    search: {beam_size: 3, validation_beam_size: 3, max_length: 24, allow_unknown: false}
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
    batch_tokens: 600
checkpoints: {monitor: val/cider}
trainer:
  max_steps: 1500
  max_time: "00:00:38:00"
  num_sanity_val_steps: -1  # the starting weights compete for best.ckpt
  val_check_interval: 300
  check_val_every_n_epoch: null
  log_every_n_steps: 10
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.CaptioningMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.998}
