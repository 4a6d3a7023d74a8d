# Flickr8k with the Top-Down captioner: MLE, then RL beside more MLE for the same time.
#   stepcredit run flickr8k --output runs/flickr8k
# The last stage is the paper's method. To leave it out, add `--until control`.
stages:
  mle:
    config: captioning/flickr8k_mle
  rl:
    config: captioning/flickr8k_rl
    init_from: mle
    credit: true
  control:  # tells the method's gain from that of training longer
    config: [captioning/flickr8k_rl, overlays/more_mle]
    init_from: mle
    same_time_as: rl
    set: {model.optimizer.learning_rate: 7.5e-4}
  apdc:
    config: captioning/flickr8k_apdc
    init_from: mle
