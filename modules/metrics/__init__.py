"""What rewards and evaluation must agree on. Nothing here imports torch."""
