# Log to Weights & Biases instead of TensorBoard. Needs the `wandb` extra.
#   lightning fit --config translation/multi30k_mle --config overlays/wandb
trainer:
  logger:
    class_path: lightning.pytorch.loggers.WandbLogger
    init_args: {project: stepcredit}
