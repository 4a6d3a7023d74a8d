# RL on the synthetic corpus, from a checkpoint of translation/synthetic_mle.
#   lightning fit --config translation/synthetic_rl \
#     --model.init_from runs/synthetic_mle/checkpoints/best.ckpt
extends: [bases/rl, bases/synthetic]
model:
  init_args:
    # The model all but knows its training set, so only hot samples make mistakes to learn from.
    rollouts: {temperature: 1.6}
    optimizer: {learning_rate: 7.0e-4, warmup_steps: 10}
data:
  init_args: {batch_tokens: 600}
trainer:
  max_steps: 120
  val_check_interval: 40
