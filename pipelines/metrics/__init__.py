"""Corpus scores, each by its reference implementation."""
