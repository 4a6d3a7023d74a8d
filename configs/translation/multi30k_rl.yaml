# Multi30k German to English with RL on sentence BLEU, from a checkpoint of translation/multi30k_mle.
#   lightning fit --config translation/multi30k_rl \
#     --model.init_from runs/multi30k_mle/checkpoints/best.ckpt
extends: translation/rl
model:
  init_args:
    optimizer: {learning_rate: 5.0e-5}
data:
  class_path: stepcredit.datamodules.generation.Multi30k
  init_args: {direction: de-en}
trainer:
  max_steps: 600
  val_check_interval: 150
