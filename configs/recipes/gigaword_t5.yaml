# Gigaword with t5-small: MLE, then RL beside more MLE for the same time.
#   stepcredit run gigaword_t5 --output runs/gigaword_t5
# The last stage is the paper's method. To leave it out, add `--until control`.
stages:
  mle:
    config: summarization/gigaword_t5_mle
  rl:
    config: summarization/gigaword_t5_rl
    init_from: mle
    credit: true
  control:  # tells the method's gain from that of training longer
    config: [summarization/gigaword_t5_rl, overlays/more_mle]
    init_from: mle
    same_time_as: rl
    set: {model.optimizer.learning_rate: 3.5e-4, model.label_smoothing: 0.0}
  apdc:
    config: summarization/gigaword_t5_apdc
    init_from: mle
