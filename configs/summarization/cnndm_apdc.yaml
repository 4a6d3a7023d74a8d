# CNN/Daily Mail with APG+APDC on ROUGE-L. Smoke-run only, not trained here.
#   lightning fit --config summarization/cnndm_apdc \
#     --model.init_from runs/cnndm_mle/checkpoints/best.ckpt
model:
  class_path: stepcredit.modules.generation.APG
  init_args:
    rollouts: {count: 5, top_n: 10, stride: 1, memory_mb: 1024}
    correction:
      class_path: stepcredit.modules.generation.Correction
      init_args: {alpha: 5.0, beta: 0.01}
    optimizer: {learning_rate: 5.0e-5, warmup_steps: 20, decay: none}
    search: {beam_size: 4, min_length: 35, max_length: 100, no_repeat_ngram: 3, allow_unknown: false}
data:
  class_path: stepcredit.datamodules.generation.Summarization
  init_args:
    name: CNN/Daily Mail
    train: {stories: [cnndm/cnn, cnndm/dailymail], urls: cnndm/url_lists/all_train.txt}
    validation: {stories: [cnndm/cnn, cnndm/dailymail], urls: cnndm/url_lists/all_val.txt}
    test: {stories: [cnndm/cnn, cnndm/dailymail], urls: cnndm/url_lists/all_test.txt}
    target_language: en
    max_source_length: 400
    max_target_length: 100
    batch_tokens: 6400  # 16 documents
    evaluation_batch_tokens: 6400
checkpoints: {monitor: val/rougeLsum}
trainer:
  max_steps: 20000
  num_sanity_val_steps: -1  # the starting weights compete for best.ckpt
  val_check_interval: 2000
  check_val_every_n_epoch: null
  log_every_n_steps: 10
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.SummarizationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.999}
