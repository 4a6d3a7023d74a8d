# Gigaword with the pointer-generator: MLE, then APG+APDC.
#   stepcredit run gigaword --output runs/gigaword
stages:
  mle:
    config: summarization/gigaword_mle
  apdc:
    config: summarization/gigaword_apdc
    init_from: mle
