# Fine-tune t5-small on your own documents. docs/summarization.md has the formats.
#   lightning fit --config summarization/mle --config documents.yaml
model:
  class_path: stepcredit.modules.generation.MLE
  init_args:
    network:
      class_path: stepcredit.modules.generation.Pretrained
      init_args: {name: google-t5/t5-small, prompt: "summarize: "}
    label_smoothing: 0.0
    optimizer: {learning_rate: 5.0e-4, warmup_steps: 50, decay: none}
    search: {beam_size: 4, max_length: 100, max_length_ratio: null, no_repeat_ngram: 3}
data:
  class_path: stepcredit.datamodules.generation.Summarization
  init_args: {batch_tokens: 3200}
checkpoints: {monitor: val/rougeL}
trainer:
  max_epochs: 3
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.SummarizationMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.99}
