# Fine-tune t5-small on your own documents. See docs/guides/summarization.md.
#   lightning fit --config summarization/mle --config documents.yaml
extends: bases/t5
model:
  init_args:
    optimizer: {learning_rate: 5.0e-4, warmup_steps: 50}
    search: {no_repeat_ngram: 3}
data:
  init_args: {batch_tokens: 3200}
trainer:
  max_epochs: 3
