# The driver that comes with stepcredit: real circuits beside generated ones. Downloads 1 MB.
#   lightning fit --config driving/dqn_circuits
extends: driving/dqn
model:
  init_args:
    sensors: {speeds: true, turns: true}
    mirror: true
    hidden_sizes: [192, 192, 192]
    discount: 0.99
    return_steps: 16
    advantage_learning: 0.95
    huber_delta: 20.0
    # The rate stays high, since the average of weights that still move drives best.
    learning_rate: 6.0e-4
    halving_updates: 300000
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
    rounds: [{epsilon: 0.05}, {epsilon: 0.02}, {epsilon: 0.01}]
    priorities: {exponent: 0.6, correction: 0.3}
    collectors: 0
    cars: 192
    updates_per_step: 0.016
    replay_capacity: 1000000
    epoch_updates: 20000
trainer:
  max_steps: 300000
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.LapTimes
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.9997}
