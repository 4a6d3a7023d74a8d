# DQN on real circuits beside generated ones. Downloads 1 MB on first use.
#   lightning fit --config driving/dqn_circuits
model:
  class_path: stepcredit.modules.driving.DQN
  init_args:
    hidden_sizes: [192, 192, 192]
    discount: 0.98
    return_steps: 4
    learning_rate: 1.5e-3
    halving_updates: 22000
    target_every_updates: 50
    double_q: false
    advantage_learning: 0.7
    huber_delta: 10
data:
  class_path: stepcredit.datamodules.driving.DrivingData
  init_args:
    train: [BrandsHatch, IMS, MexicoCity, Monza, MoscowRaceway, Norisring, Oschersleben, Sakhir,
            Shanghai, Silverstone, Spielberg, YasMarina]
    generated: 4
    variants: 16
    validation: [Hockenheim, Montreal, Sepang]
    test: [Austin, Melbourne, Nuerburgring, SaoPaulo, Suzuka]
    batch_size: 512
    updates_per_step: 0.0125
    replay_capacity: 1000000
    epoch_updates: 20000
checkpoints: {monitor: val/pace}
trainer:
  accelerator: cpu  # the network is small
  max_steps: 140000
  max_epochs: -1
  num_sanity_val_steps: 0
  log_every_n_steps: 500
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.LapTimes
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
