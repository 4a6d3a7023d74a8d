# The whole recipe on a synthetic corpus, in a few minutes on a laptop.
#   stepcredit run quickstart --output runs/quickstart
stages:
  mle:
    config: translation/synthetic_mle
  apdc:
    config: translation/synthetic_apdc
    init_from: mle
  control:  # more MLE for the same time, to tell the method's gain from that of training longer
    config: translation/synthetic_mle
    init_from: mle
    same_time_as: apdc
    set:
      model.optimizer: {learning_rate: 1.5e-3, warmup_steps: 20, decay: none}
      trainer.num_sanity_val_steps: -1
