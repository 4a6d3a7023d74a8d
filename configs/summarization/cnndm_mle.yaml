# CNN/Daily Mail with the pointer-generator at the paper's sizes. Smoke-run only, not trained here.
# It needs a GPU, the two folders of .story files and See et al.'s lists of URLs.
#   lightning fit --config summarization/cnndm_mle
model:
  class_path: stepcredit.modules.generation.MLE
  init_args:
    network:
      class_path: stepcredit.modules.generation.PointerGenerator
      init_args: {hidden: 256, embedding: 128, coverage: true, coverage_weight: 1.0}
    label_smoothing: 0.0
    optimizer: {learning_rate: 1.0e-3, warmup_steps: 4000, decay: inverse_sqrt}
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
    words: {punctuation: split, min_count: 1}
    vocabulary_size: 50000
checkpoints: {monitor: val/rougeLsum}
trainer:
  max_epochs: 13
  gradient_clip_val: 2.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.SummarizationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.999}
