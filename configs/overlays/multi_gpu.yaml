# Every GPU of the machine, in bf16. Batch sizes are per GPU. For several machines, add
# --trainer.num_nodes.
#   lightning fit --config translation/wmt14_ende_mle --config overlays/multi_gpu
trainer:
  accelerator: gpu
  devices: -1
  strategy: ddp
  precision: bf16-mixed
