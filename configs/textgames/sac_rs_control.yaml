# Plain SAC with the discount and reward scale to which SAC+RS amounts: see docs/methods/sac.md.
#   lightning fit --config textgames/sac_rs_control --data.story zork1
extends: textgames/sac
model:
  init_args:
    discount: 0.9426
    reward_scale: 0.9
