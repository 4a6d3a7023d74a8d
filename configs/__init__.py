"""Shipped configs and recipes."""
