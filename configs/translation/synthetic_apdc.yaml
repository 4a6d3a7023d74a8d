# APG+APDC on the synthetic corpus, from a checkpoint of translation/synthetic_mle.
#   lightning fit --config translation/synthetic_apdc \
#     --model.init_from runs/synthetic_mle/checkpoints/best.ckpt
model:
  class_path: stepcredit.modules.generation.APG
  init_args:
    rollouts: {count: 5, top_n: 10}
    correction:
      class_path: stepcredit.modules.generation.Correction
      init_args:
        alpha: 5.0
        beta: 0.05
        prior:
          class_path: stepcredit.modules.generation.Prior
          init_args: {embeddings: {dimensions: 50}}
    optimizer: {learning_rate: 7.0e-4, warmup_steps: 20, decay: none}
data:
  class_path: stepcredit.datamodules.generation.SyntheticTranslation
  init_args: {batch_tokens: 600}
checkpoints: {monitor: val/bleu}
trainer:
  max_steps: 240
  max_time: "00:00:01:10"
  num_sanity_val_steps: -1  # the starting weights compete for best.ckpt
  val_check_interval: 80
  check_val_every_n_epoch: null
  log_every_n_steps: 10
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.TranslationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.98}
