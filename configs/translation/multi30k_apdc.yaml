# Multi30k German to English with APG+APDC, from a checkpoint of translation/multi30k_mle.
#   lightning fit --config translation/multi30k_apdc \
#     --model.init_from runs/multi30k_mle/checkpoints/best.ckpt
extends: translation/apdc
model:
  init_args:
    optimizer: {learning_rate: 2.0e-4}
data:
  class_path: stepcredit.datamodules.generation.Multi30k
  init_args: {direction: de-en}
trainer:
  max_steps: 600
  val_check_interval: 150
