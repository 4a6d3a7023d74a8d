# Fine-tune a language model on prompts and a reward of your own. See docs/guides/language-models.md.
#   lightning fit --config prompts/rl --model.network.name MODEL \
#     --data.train train.jsonl --data.validation dev.jsonl --model.reward module.function
extends: bases/prompts
model:
  class_path: stepcredit.modules.generation.GRPO
  init_args:
    network:
      class_path: stepcredit.modules.generation.Pretrained
      init_args:
        lora: {r: 16, lora_alpha: 32, target_modules: all-linear}
    search: {max_length: 256}
    rollouts: {top_n: null}
    optimizer: {learning_rate: 2.0e-4, warmup_steps: 0, decay: none}
checkpoints: {monitor: val/reward}
trainer:
  max_steps: 200
  num_sanity_val_steps: -1  # the starting weights compete for best.ckpt
  check_val_every_n_epoch: null
  val_check_interval: 20
