# RL on your own documents, from a checkpoint of summarization/mle.
#   lightning fit --config summarization/rl --config documents.yaml \
#     --model.init_from runs/mle/checkpoints/best.ckpt
extends: [bases/rl, bases/summarization]
model:
  init_args:
    search: {max_length_ratio: null, no_repeat_ngram: 3}
data:
  init_args: {batch_tokens: 3200}
trainer:
  max_steps: 600
  val_check_interval: 100
