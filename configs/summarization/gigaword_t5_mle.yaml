# Gigaword headlines with t5-small and maximum likelihood. Downloads 240 MB on first use.
#   lightning fit --config summarization/gigaword_t5_mle
model:
  class_path: stepcredit.modules.generation.MLE
  init_args:
    network:
      class_path: stepcredit.modules.generation.Pretrained
      init_args: {name: google-t5/t5-small, prompt: "summarize: "}
    label_smoothing: 0.0
    optimizer: {learning_rate: 7.0e-4, warmup_steps: 20, decay: none}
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
  max_steps: 250
  max_time: "00:00:38:00"
  num_sanity_val_steps: 0
  val_check_interval: 250
  check_val_every_n_epoch: null
  log_every_n_steps: 10
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.SummarizationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.98}
