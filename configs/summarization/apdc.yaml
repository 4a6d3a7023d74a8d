# APG+APDC on your own documents, from a checkpoint of summarization/mle.
#   lightning fit --config summarization/apdc --config documents.yaml \
#     --model.init_from runs/mle/checkpoints/best.ckpt
model:
  class_path: stepcredit.modules.generation.APG
  init_args:
    rollouts: {count: 2, top_n: 5, stride: 4}
    correction:
      class_path: stepcredit.modules.generation.Correction
      init_args: {alpha: 5.0, beta: 0.03}
    optimizer: {learning_rate: 1.0e-4, warmup_steps: 20, decay: none}
    search: {beam_size: 4, max_length: 100, max_length_ratio: null, no_repeat_ngram: 3}
data:
  class_path: stepcredit.datamodules.generation.Summarization
  init_args: {batch_tokens: 3200}
checkpoints: {monitor: val/rougeL}
trainer:
  max_steps: 600
  num_sanity_val_steps: -1  # the starting weights compete for best.ckpt
  val_check_interval: 100
  check_val_every_n_epoch: null
  log_every_n_steps: 10
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.SummarizationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.99}
