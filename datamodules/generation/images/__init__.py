"""Captioned photographs, and the features that stand for them."""
