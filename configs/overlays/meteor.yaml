# APG+APDC with METEOR as the reward, as in the paper's Table 2. It needs Java.
# Put it after a captioning apdc config.
model:
  init_args:
    reward: {class_path: stepcredit.modules.generation.METEOR}
    correction:
      class_path: stepcredit.modules.generation.Correction
      init_args: {alpha: 5.0}  # METEOR stays below 1
