# APG+APDC on your own corpus, from a checkpoint of translation/mle.
#   lightning fit --config translation/apdc --config corpus.yaml \
#     --model.init_from runs/mle/checkpoints/best.ckpt
model:
  class_path: stepcredit.modules.generation.APG
  init_args:
    rollouts: {count: 3, top_n: 5}
    correction:
      class_path: stepcredit.modules.generation.Correction
      init_args: {alpha: 5.0, beta: 0.03}
    optimizer: {learning_rate: 5.0e-5, warmup_steps: 20, decay: none}
    search: {validation_beam_size: 5}
data:
  class_path: stepcredit.datamodules.generation.Translation
  init_args: {batch_tokens: 1000}
checkpoints: {monitor: val/bleu}
trainer:
  max_steps: 1000
  num_sanity_val_steps: -1  # the starting weights compete for best.ckpt
  val_check_interval: 200
  check_val_every_n_epoch: null
  log_every_n_steps: 10
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.TranslationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.995}
