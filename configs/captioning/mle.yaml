# Maximum likelihood on your own captioned photographs. See docs/guides/captioning.md.
#   lightning fit --config captioning/mle --config photos.yaml
extends: bases/top_down
data:
  init_args: {words: {min_count: 2}, vocabulary_size: 12000}
trainer:
  max_epochs: 10
