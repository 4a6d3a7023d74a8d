# RAND by its published statistic: `test` reports the best score within 1,000 steps.
#   lightning fit --config textgames/rand_paper --data.story detective
extends: textgames/rand
data:
  init_args: {episode_steps: 1000, test_best_of_steps: 1000, test_episodes: 16, warmup_steps: 1}
trainer:
  max_steps: 1  # there is nothing to learn
