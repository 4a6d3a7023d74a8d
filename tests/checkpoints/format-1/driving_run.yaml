# lightning.pytorch==2.6.6
seed_everything: 1
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: null
  callbacks: null
  fast_dev_run: false
  max_epochs: null
  min_epochs: null
  max_steps: 4
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: 0
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: null
  log_every_n_steps: null
  enable_checkpointing: null
  enable_progress_bar: null
  enable_model_summary: null
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: run
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: stepcredit.modules.driving.DQN
  init_args:
    sensors:
      reference_m:
      - 0.0
      - 6.0
      - 13.0
      - 22.0
      - 33.0
      - 46.0
      - 62.0
      - 80.0
      - 100.0
      - 125.0
      - 155.0
      - 190.0
      - 230.0
      road_edges: true
      bends: true
      frame_pixels: 0
    hidden_sizes:
    - 8
    discount: 0.95
    return_steps: 1
    learning_rate: 0.0003
    halving_updates: null
    target_every_updates: 320
    double_q: true
    advantage_learning: 0.0
    huber_delta: 1.0
    init_from: null
data:
  class_path: stepcredit.datamodules.driving.DrivingData
  init_args:
    train: []
    generated: 1
    variants: 0
    validation:
    - generated-10
    test: []
    collectors: 0
    cars: 1
    rounds: null
    batch_size: 4
    updates_per_step: 1.0
    steps_per_delivery: 32
    warmup_steps: 8
    replay_capacity: 200
    priorities:
      exponent: 0.5
      correction: 0.5
    epoch_updates: 4
    deadline_s: 120.0
    game: stepcredit.datamodules.driving.simulator.Simulator
checkpoints:
  monitor: null
  mode: max
ckpt_path: null
weights_only: null
