# COCO with the Top-Down captioner at the paper's sizes. Smoke-run only, not trained here.
# It needs a GPU, Karpathy's split file and Anderson et al.'s bottom-up regions.
#   lightning fit --config captioning/coco_mle
model:
  class_path: stepcredit.modules.generation.MLE
  init_args:
    network:
      class_path: stepcredit.modules.generation.TopDown
      init_args: {hidden: 1000, embedding: 1000, attention: 512, dropout: 0.3}
    label_smoothing: 0.1
    optimizer: {learning_rate: 1.0e-3, warmup_steps: 2000, decay: inverse_sqrt}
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
    words: {punctuation: drop, min_count: 5}
    vocabulary_size: 12000
    batch_tokens: 1200
checkpoints: {monitor: val/cider}
trainer:
  max_epochs: 20
  gradient_clip_val: 1.0
  callbacks:
    - class_path: stepcredit.pipelines.callbacks.CaptioningMetrics
    - class_path: stepcredit.pipelines.callbacks.AverageWeights
      init_args: {decay: 0.999}
