# More MLE: the control that tells a method's gain from that of training longer.
# Lay it over any task's rl or apdc config:
#   lightning fit --config translation/multi30k_rl --config overlays/more_mle --model.init_from C
model:
  class_path: stepcredit.modules.generation.MLE
