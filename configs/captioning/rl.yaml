# RL on your own captioned photographs, from a checkpoint of captioning/mle.
#   lightning fit --config captioning/rl --config photos.yaml \
#     --model.init_from runs/mle/checkpoints/best.ckpt
extends: [bases/rl, bases/captioning]
model:
  init_args:
    optimizer: {learning_rate: 3.0e-4}
data:
  init_args: {batch_tokens: 600}
trainer:
  max_steps: 1500
  val_check_interval: 300
