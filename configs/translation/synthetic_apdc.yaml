# APG+APDC on the synthetic corpus, from a checkpoint of translation/synthetic_mle.
#   lightning fit --config translation/synthetic_apdc \
#     --model.init_from runs/synthetic_mle/checkpoints/best.ckpt
extends: [bases/apdc, bases/synthetic]
model:
  init_args:
    correction:
      init_args:
        beta: 0.05
        prior:
          class_path: stepcredit.modules.generation.Prior
          init_args: {embeddings: {dimensions: 50}}
    optimizer: {learning_rate: 7.0e-4}
data:
  init_args: {batch_tokens: 600}
trainer:
  max_steps: 240
  val_check_interval: 80
  log_every_n_steps: 10
