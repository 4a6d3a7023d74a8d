# The paper's Table 3 on Gigaword, with a control, our estimators and the prior as printed.
# Every method starts from one MLE model, trains for five minutes, and may choose between two
# learning rates on validation.
#   stepcredit run gigaword_comparison --output runs/gigaword_comparison --jobs 2
baseline: control
stages:
  mle:
    config: summarization/gigaword_mle
  control:
    config: [summarization/gigaword_apdc, overlays/more_mle]
    init_from: mle
    set:
      <<: &time
        trainer.max_steps: -1
        trainer.max_epochs: -1
        trainer.max_time: "00:00:05:00"
        trainer.val_check_interval: "00:00:01:35"
      model.label_smoothing: 0.0  # as mle has
    tune: {model.optimizer.learning_rate: [2.5e-4, 1.0e-3]}  # the higher is about where mle ends
    seeds: [1, 2, 3]
  rl:
    <<: &method
      init_from: mle
      set: *time
      tune: {model.optimizer.learning_rate: [1.5e-4, 5.0e-4]}
    config: summarization/gigaword_rl
    seeds: [1, 2, 3]
  group:
    <<: *method
    config: summarization/gigaword_rl
    set: {<<: *time, model.estimator: group, model.samples: 4}
    seeds: [1, 2, 3]
  mixer:
    <<: *method
    config: [summarization/gigaword_apdc, overlays/mixer]
  scst:
    <<: *method
    config: [summarization/gigaword_apdc, overlays/scst]
    seeds: [1, 2, 3]
  scst_mean:
    <<: *method
    config: [summarization/gigaword_apdc, overlays/scst_mean]
  otrl:
    <<: *method
    config: [summarization/gigaword_apdc, overlays/otrl]
  apg:
    <<: *method
    config: [summarization/gigaword_apdc, overlays/apg]
    seeds: [1, 2, 3]
  apg_pdc:
    <<: *method
    config: [summarization/gigaword_apdc, overlays/apg_pdc]
    seeds: [1, 2, 3]
  apg_apdc:
    <<: *method
    config: summarization/gigaword_apdc
    seeds: [1, 2, 3]
  as_printed:
    <<: *method
    config: [summarization/gigaword_apdc, overlays/apdc_as_printed]
