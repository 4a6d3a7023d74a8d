# Flickr8k with the Top-Down captioner: MLE, then APG+APDC.
#   stepcredit run flickr8k --output runs/flickr8k
stages:
  mle:
    config: captioning/flickr8k_mle
  apdc:
    config: captioning/flickr8k_apdc
    init_from: mle
