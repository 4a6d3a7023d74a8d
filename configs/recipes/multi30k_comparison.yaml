# The paper's Table 1 on Multi30k, with a control, our estimators and the prior as printed.
# Every method starts from one MLE model, trains for five minutes, and may choose between two
# learning rates on validation.
#   stepcredit run multi30k_comparison --output runs/multi30k_comparison --jobs 2
baseline: control
stages:
  mle:
    config: translation/multi30k_mle
  control:
    config: [translation/multi30k_apdc, overlays/more_mle]
    init_from: mle
    set: &time
      trainer.max_steps: -1
      trainer.max_epochs: -1
      trainer.max_time: "00:00:05:00"
      trainer.val_check_interval: "00:00:01:35"
    tune: {model.optimizer.learning_rate: [2.0e-4, 8.5e-4]}  # the higher is about where mle ends
    seeds: [1, 2, 3]
  rl:
    <<: &method
      init_from: mle
      set: *time
      tune: {model.optimizer.learning_rate: [5.0e-5, 2.0e-4]}
    config: translation/multi30k_rl
    seeds: [1, 2, 3]
  group:
    <<: *method
    config: translation/multi30k_rl
    set: {<<: *time, model.estimator: group, model.samples: 4}
    seeds: [1, 2, 3]
  mixer:
    <<: *method
    config: [translation/multi30k_apdc, overlays/mixer]
  scst:
    <<: *method
    config: [translation/multi30k_apdc, overlays/scst]
    seeds: [1, 2, 3]
  scst_mean:
    <<: *method
    config: [translation/multi30k_apdc, overlays/scst_mean]
  rl4nmt:
    <<: *method
    config: [translation/multi30k_apdc, overlays/rl4nmt]
  rl4nmt_pdc:
    <<: *method
    config: [translation/multi30k_apdc, overlays/rl4nmt_pdc]
  apg:
    <<: *method
    config: [translation/multi30k_apdc, overlays/apg]
    seeds: [1, 2, 3]
  apg_pdc:
    <<: *method
    config: [translation/multi30k_apdc, overlays/apg_pdc]
    seeds: [1, 2, 3]
  apg_apdc:
    <<: *method
    config: translation/multi30k_apdc
    seeds: [1, 2, 3]
  as_printed:
    <<: *method
    config: [translation/multi30k_apdc, overlays/apdc_as_printed]
