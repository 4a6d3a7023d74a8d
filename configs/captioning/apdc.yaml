# APG+APDC on your own captioned photographs, from a checkpoint of captioning/mle.
#   lightning fit --config captioning/apdc --config photos.yaml \
#     --model.init_from runs/mle/checkpoints/best.ckpt
model:
  class_path: stepcredit.modules.generation.APG
  init_args:
    rollouts: {count: 3, top_n: 10}
    correction:
      class_path: stepcredit.modules.generation.Correction
      init_args: {alpha: 1.0, beta: 0.02}
    optimizer: {learning_rate: 1.2e-3, warmup_steps: 100, decay: inverse_sqrt}
    search: {beam_size: 3, max_length: 32, allow_unknown: false}
data:
  class_path: stepcredit.datamodules.generation.Captioning
  init_args: {batch_tokens: 600}
checkpoints: {monitor: val/cider}
trainer:
  max_steps: 1500
  num_sanity_val_steps: -1  # the starting weights compete for best.ckpt
  val_check_interval: 300
  check_val_every_n_epoch: null
  log_every_n_steps: 10
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.CaptioningMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.998}
