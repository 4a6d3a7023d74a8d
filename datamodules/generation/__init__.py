"""Data for text generation."""

from .batch import Batch, Sequences
from .corpus import Corpus
from .embeddings import FastText
from .multi30k import Multi30k
from .synthetic import SyntheticTranslation
from .translation import Translation
from .vocabulary import Vocabulary

__all__ = [
    "Batch",
    "Corpus",
    "FastText",
    "Multi30k",
    "Sequences",
    "SyntheticTranslation",
    "Translation",
    "Vocabulary",
]
