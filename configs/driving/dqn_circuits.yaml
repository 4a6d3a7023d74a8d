# The driver that comes with stepcredit: real circuits beside generated ones. Downloads 1 MB.
#   lightning fit --config driving/dqn_circuits
extends: driving/dqn
model:
  init_args:
    sensors: {speeds: true}
    hidden_sizes: [192, 192, 192]
    discount: 0.97  # the reference's speeds look further ahead
    advantage_learning: 0.9
    huber_delta: 5.0
    learning_rate: 1.2e-3
    halving_updates: 55000
data:
  init_args:
    train: [BrandsHatch, IMS, MexicoCity, Monza, MoscowRaceway, Norisring, Oschersleben, Sakhir,
            Shanghai, Silverstone, Spielberg, YasMarina]
    generated: 4
    variants: 24
    validation: [Hockenheim, Montreal, Sepang]
    test: [Austin, Melbourne, Nuerburgring, SaoPaulo, Suzuka]
    reward: pace
    # A car that explores more is seldom near the limit.
    rounds: [{epsilon: 0.1}, {epsilon: 0.05}, {epsilon: 0.03}, {epsilon: 0.01}]
    collectors: 0
    cars: 192
    updates_per_step: 0.025
    replay_capacity: 1000000
    epoch_updates: 20000
trainer:
  max_steps: 300000
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.LapTimes
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
