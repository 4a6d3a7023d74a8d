# Multi30k German to English: MLE, then APG+APDC beside more MLE for the same time.
#   stepcredit run multi30k --output runs/multi30k
stages:
  mle:
    config: translation/multi30k_mle
