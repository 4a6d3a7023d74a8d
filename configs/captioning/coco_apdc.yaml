# COCO with APG+APDC on CIDEr. Smoke-run only, not trained here. For the METEOR row of the paper's
# Table 2, add --config overlays/meteor.
#   lightning fit --config captioning/coco_apdc \
#     --model.init_from runs/coco_mle/checkpoints/best.ckpt
model:
  class_path: stepcredit.modules.generation.APG
  init_args:
    rollouts: {count: 5, top_n: 10}
    correction:
      class_path: stepcredit.modules.generation.Correction
      init_args: {alpha: 1.0, beta: 0.02}
    optimizer: {learning_rate: 5.0e-5, warmup_steps: 20, decay: none}
    search: {beam_size: 5, max_length: 24, allow_unknown: false}
data:
  class_path: stepcredit.datamodules.generation.Captioning
  init_args:
    name: COCO, Karpathy's splits
    train: {annotations: coco/dataset_coco.json}  # with restval
    validation: {annotations: coco/dataset_coco.json}
    test: {annotations: coco/dataset_coco.json}
    regions: coco/trainval_resnet101_faster_rcnn_genome_36.tsv
    num_workers: 4
    batch_tokens: 600
checkpoints: {monitor: val/cider}
trainer:
  max_steps: 60000
  num_sanity_val_steps: -1  # the starting weights compete for best.ckpt
  val_check_interval: 3000
  check_val_every_n_epoch: null
  log_every_n_steps: 10
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.CaptioningMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.999}
