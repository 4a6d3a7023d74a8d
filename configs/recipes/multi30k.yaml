# Multi30k German to English: MLE, then APG+APDC beside more MLE for the same time.
#   stepcredit run multi30k --output runs/multi30k
stages:
  mle:
    config: translation/multi30k_mle
  apdc:
    config: translation/multi30k_apdc
    init_from: mle
  control:  # tells the method's gain from that of training longer
    config: translation/multi30k_mle
    init_from: mle
    same_time_as: apdc
    set:
      model.optimizer: {learning_rate: 8.5e-4, warmup_steps: 50, decay: none}  # where mle ended
      model.search.validation_beam_size: 5
      trainer.num_sanity_val_steps: -1
