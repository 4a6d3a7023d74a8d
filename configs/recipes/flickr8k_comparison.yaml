# The paper's Table 2 on Flickr8k, with a control, our estimators and the prior as printed.
# Every method starts from one MLE model, trains for five minutes, and may choose between two
# learning rates on validation.
#   stepcredit run flickr8k_comparison --output runs/flickr8k_comparison --jobs 2
# The last stage needs Java. Without it, add `--until as_printed`.
baseline: control
stages:
  mle:
    config: captioning/flickr8k_mle
  control:
    config: [captioning/flickr8k_apdc, overlays/more_mle]
    init_from: mle
    set: &time
      trainer.max_steps: -1
      trainer.max_epochs: -1
      trainer.max_time: "00:00:05:00"
      trainer.val_check_interval: "00:00:01:35"
    tune: {model.optimizer.learning_rate: [2.0e-4, 7.5e-4]}  # the higher is about where mle ends
    seeds: [1, 2, 3]
  rl:
    <<: &method
      init_from: mle
      set: *time
      tune: {model.optimizer.learning_rate: [1.0e-4, 3.0e-4]}  # 1.2e-3 needs far longer to pay
    config: captioning/flickr8k_rl
    seeds: [1, 2, 3]
  group:
    <<: *method
    config: captioning/flickr8k_rl
    set: {<<: *time, model.estimator: group, model.samples: 4}
    seeds: [1, 2, 3]
  mixer:
    <<: *method
    config: [captioning/flickr8k_apdc, overlays/mixer]
  scst:
    <<: *method
    config: [captioning/flickr8k_apdc, overlays/scst]
    seeds: [1, 2, 3]
  scst_mean:
    <<: *method
    config: [captioning/flickr8k_apdc, overlays/scst_mean]
  scst_apdc:
    <<: *method
    config: [captioning/flickr8k_apdc, overlays/scst_apdc]
  otrl:
    <<: *method
    config: [captioning/flickr8k_apdc, overlays/otrl]
  apg:
    <<: *method
    config: [captioning/flickr8k_apdc, overlays/apg]
    seeds: [1, 2, 3]
  apg_pdc:
    <<: *method
    config: [captioning/flickr8k_apdc, overlays/apg_pdc]
    seeds: [1, 2, 3]
  apg_apdc:
    <<: *method
    config: captioning/flickr8k_apdc
    seeds: [1, 2, 3]
  as_printed:
    <<: *method
    config: [captioning/flickr8k_apdc, overlays/apdc_as_printed]
  apg_apdc_meteor:
    <<: *method
    config: [captioning/flickr8k_apdc, overlays/meteor]
