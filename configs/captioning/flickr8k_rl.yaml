# Flickr8k with RL on CIDEr, from a checkpoint of captioning/flickr8k_mle.
#   lightning fit --config captioning/flickr8k_rl \
#     --model.init_from runs/flickr8k_mle/checkpoints/best.ckpt
extends: [captioning/rl, bases/flickr8k]
model:
  init_args:
    search: {validation_beam_size: 3}
