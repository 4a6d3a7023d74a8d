# Multi30k German to English: MLE, then RL beside more MLE for the same time.
#   stepcredit run multi30k --output runs/multi30k
# The last stage is the paper's method. To leave it out, add `--until control`.
stages:
  mle:
    config: translation/multi30k_mle
  rl:
    config: translation/multi30k_rl
    init_from: mle
    credit: true
  control:  # tells the method's gain from that of training longer
    config: [translation/multi30k_rl, overlays/more_mle]
    init_from: mle
    same_time_as: rl
    set: {model.optimizer.learning_rate: 8.5e-4}
  apdc:
    config: translation/multi30k_apdc
    init_from: mle
