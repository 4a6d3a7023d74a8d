# A pretrained model, sharded over every GPU of the machine, with activation checkpointing.
# docs/guides/scaling.md says what it saves.
#   lightning fit --config prompts/rl --config overlays/fsdp --model.network.name MODEL ...
extends: overlays/multi_gpu
model:
  init_args:
    activation_checkpointing: true
trainer:
  strategy:
    class_path: stepcredit.pipelines.strategies.FullySharded
