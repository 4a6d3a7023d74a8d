# MLE until it levels off, then RL beside more MLE, on a synthetic corpus. It takes a few minutes.
#   stepcredit run quickstart --output runs/quickstart
baseline: control
stages:
  mle:
    config: translation/synthetic_mle
  rl:
    config: translation/synthetic_rl
    init_from: mle
    credit: true
  control:  # more MLE for the same time, to tell the method's gain from that of training longer
    config: [translation/synthetic_rl, overlays/more_mle]
    init_from: mle
    same_time_as: rl
    set: {model.optimizer.learning_rate: 5.0e-4, trainer.val_check_interval: 80}
