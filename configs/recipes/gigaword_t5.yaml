# Gigaword with t5-small: MLE, then APG+APDC.
#   stepcredit run gigaword_t5 --output runs/gigaword_t5
stages:
  mle:
    config: summarization/gigaword_t5_mle
  apdc:
    config: summarization/gigaword_t5_apdc
    init_from: mle
