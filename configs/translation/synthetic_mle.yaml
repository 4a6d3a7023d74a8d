# Maximum likelihood on a synthetic corpus from a seeded grammar. Needs no download.
#   lightning fit --config translation/synthetic_mle
extends: [bases/mle, bases/synthetic]
model:
  init_args:
    network:
      class_path: stepcredit.modules.generation.Transformer
      init_args: {width: 96, feed_forward: 192, encoder_layers: 2, decoder_layers: 2, dropout: 0}
    optimizer: {learning_rate: 6.0e-3, warmup_steps: 150, decay: inverse_sqrt}
data:
  init_args: {vocabulary_size: 800, batch_tokens: 800}
trainer:
  max_epochs: 12
  num_sanity_val_steps: 0
