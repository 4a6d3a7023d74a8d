model:
  class_path: stepcredit.modules.generation.MLE
  init_args:
    network:
      class_path: Transformer
      init_args: {width: 8, heads: 2, feed_forward: 8, encoder_layers: 1, decoder_layers: 1}
    optimizer: {learning_rate: 0.02, warmup_steps: 5}
    search: {max_length: 6}
data:
  class_path: stepcredit.datamodules.generation.SyntheticTranslation
  init_args: {train_pairs: 100, held_out_pairs: 2, vocabulary_size: 330, batch_tokens: 200}
trainer:
  max_steps: 20
  callbacks: [AverageWeights]
