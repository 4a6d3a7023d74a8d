# GRPO with TRL's defaults: groups of 8, drawn from the full softmax.
# Lay it over any task's RL config:
#   lightning fit --config translation/multi30k_rl --config overlays/grpo --model.init_from C
model:
  class_path: stepcredit.modules.generation.GRPO
  init_args:
    correction: null
    rollouts: {top_n: null}
