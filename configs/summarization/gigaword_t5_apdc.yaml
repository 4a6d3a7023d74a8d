# Gigaword with APG+APDC on ROUGE-L, from a checkpoint of summarization/gigaword_t5_mle.
#   lightning fit --config summarization/gigaword_t5_apdc \
#     --model.init_from runs/gigaword_t5_mle/checkpoints/best.ckpt
model:
  class_path: stepcredit.modules.generation.APG
  init_args:
    rollouts: {count: 2, top_n: 5}
    correction:
      class_path: stepcredit.modules.generation.Correction
      init_args: {alpha: 5.0, beta: 0.01}
    optimizer: {learning_rate: 8.0e-5, warmup_steps: 5, decay: none}
    search: {beam_size: 4, max_length: 32, max_length_ratio: null}
data:
  class_path: stepcredit.datamodules.generation.Summarization
  init_args:
    name: Gigaword
    train: {source: gigaword/train.article.txt, target: gigaword/train.title.txt}
    validation: {source: gigaword/valid.article.filter.txt, target: gigaword/valid.title.filter.txt}
    test: {table: gigaword/test.jsonl, source: text, target: summaries}
    target_language: en
    batch_tokens: 800
checkpoints: {monitor: val/rougeL}
trainer:
  max_steps: 70
  max_time: "00:00:38:00"
  num_sanity_val_steps: -1  # the starting weights compete for best.ckpt
  val_check_interval: 70
  check_val_every_n_epoch: null
  log_every_n_steps: 10
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.SummarizationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.98}
