"""Rewards: a score for a whole output."""
