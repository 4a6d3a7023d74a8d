# Maximum likelihood on your own corpus, with the small preset. See docs/guides/translation.md.
#   lightning fit --config translation/mle --config corpus.yaml
extends: [bases/mle, bases/translation]
model:
  init_args:
    network:
      class_path: stepcredit.modules.generation.Transformer
      init_args: {preset: small}
    optimizer: {learning_rate: 2.0e-3, warmup_steps: 600, decay: inverse_sqrt}
data:
  class_path: stepcredit.datamodules.generation.Translation
trainer:
  max_epochs: 15
