"""The DataModule for a parallel corpus."""

import logging
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Protocol, runtime_checkable

import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..errors import InputError, require, require_positive
from ..files.cache import cached_folder
from .batch import Batch
from .batching import TokenBatches
from .corpus import Corpus, Example
from .held_out import HeldOutExamples
from .tokenized import TokenizedPairs, write_tokenized
from .vocabulary import Vocabulary

_VOCABULARY_SENTENCES = 1_000_000  # SentencePiece holds its whole input in memory
_SPLITS_OF_STAGE = {
    "fit": ["train", "validation"],
    "validate": ["validation"],
    "test": ["test"],
    "predict": ["test"],
}

log = logging.getLogger(__name__)


@runtime_checkable
class _HasVocabulary(Protocol):
    def trained_vocabulary(self) -> Vocabulary | None: ...


class Translation(LightningDataModule):
    """A parallel corpus with one subword vocabulary for both languages.

    Args:
        train: The training corpus, or a list of them.
        validation: The corpus that chooses the best checkpoint.
        test: The corpus for `test` and `predict`.
        target_language: A code such as `de` or `zh`. It picks BLEU's tokenizer.
        vocabulary_size: The most pieces to learn. A trained model keeps its own vocabulary.
        character_coverage: The share of the text whose characters get a piece of their own.
        max_length: Training pairs with more tokens than this on a side are skipped.
        batch_tokens: Tokens in a training batch, padding included, per device.
        evaluation_batch_tokens: The same for validation and test.
        num_workers: Processes that assemble training batches; 0 uses the main one.
    """

    def __init__(
        self,
        train: Corpus | list[Corpus] | None = None,
        validation: Corpus | None = None,
        test: Corpus | None = None,
        target_language: str | None = None,
        vocabulary_size: int = 4000,
        character_coverage: float = 1.0,
        max_length: int = 128,
        batch_tokens: int = 1500,
        evaluation_batch_tokens: int = 2000,
        num_workers: int = 0,
    ) -> None:
        super().__init__()
        require_positive(
            vocabulary_size=vocabulary_size,
            max_length=max_length,
            batch_tokens=batch_tokens,
            evaluation_batch_tokens=evaluation_batch_tokens,
        )
        require(0.98 <= character_coverage <= 1, "character_coverage must be from 0.98 to 1.")
        require(num_workers >= 0, "num_workers cannot be negative.")
        self._corpora = {"train": train, "validation": validation, "test": test}
        self.target_language = target_language
        self.vocabulary_size = vocabulary_size
        self.character_coverage = character_coverage
        self.max_length = max_length
        self.batch_tokens = batch_tokens
        self.evaluation_batch_tokens = evaluation_batch_tokens
        self.num_workers = num_workers
        self._held_out: dict[str, list[Example]] = {}

    @property
    def description(self) -> str:
        """What reports call this data."""
        return "parallel corpus"

    def corpora(self, split: str) -> list[Corpus]:
        """The files of `train`, `validation` or `test`. A ready-made data set overrides this."""
        corpora = self._corpora[split]
        if not corpora:
            raise InputError(f"There is no {split} corpus. Set data.{split}.source and .target.")
        return corpora if isinstance(corpora, list) else [corpora]

    def setup(self, stage: str) -> None:
        # Caches are built under a lock, so every rank may ask for them here. The small splits
        # come first: a mistake in them should not wait for the tokenization of a large corpus.
        for split in reversed(_SPLITS_OF_STAGE[stage]):
            if split != "train":
                self.held_out(split)
            elif self.trainer is None or self.trainer.is_global_zero:
                counts = self.training_pairs.counts
                log.info(
                    f"Training on {counts['kept']:,} pairs ({self.description}); skipped "
                    f"{counts['empty']:,} with an empty side and {counts['too_long']:,} longer "
                    f"than {self.max_length} tokens."
                )

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """That of the model being run if it is a trained one; else learnt from the corpus."""
        model = self.trainer.lightning_module if self.trainer else None
        if isinstance(model, _HasVocabulary) and (trained := model.trained_vocabulary()):
            return trained

        def build(folder: Path) -> None:
            sentences = self._sample_sentences()
            log.info(f"Learning a vocabulary from {len(sentences):,} sentences.")
            learnt = Vocabulary.train(sentences, self.vocabulary_size, self.character_coverage)
            (folder / "sentencepiece.model").write_bytes(learnt.model)

        inputs = [self._training_fingerprint(), self.vocabulary_size, self.character_coverage]
        folder = cached_folder("vocabulary-1", inputs, build)
        return Vocabulary((folder / "sentencepiece.model").read_bytes())

    @cached_property
    def training_pairs(self) -> TokenizedPairs:
        vocabulary = self.vocabulary

        def build(folder: Path) -> None:
            write_tokenized(self._read_training("Tokenizing"), vocabulary, self.max_length, folder)

        inputs = [self._training_fingerprint(), vocabulary.digest, self.max_length]
        return TokenizedPairs(cached_folder("tokenized-1", inputs, build), vocabulary)

    def held_out(self, split: str) -> list[Example]:
        """The examples of `validation` or `test`, in the order of their files."""
        if split not in self._held_out:
            examples = list(chain.from_iterable(self.corpora(split)))
            require(bool(examples), f"The {split} corpus is empty.")
            self._held_out[split] = examples
        return self._held_out[split]

    def train_dataloader(self) -> DataLoader[Batch]:
        pairs = self.training_pairs
        batches = TokenBatches(*pairs.lengths(), self.batch_tokens, seed=torch.initial_seed())
        return DataLoader(pairs, batch_size=None, sampler=batches, num_workers=self.num_workers)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._held_out_loader("validation")

    def test_dataloader(self) -> DataLoader[Batch]:
        return self._held_out_loader("test")

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self._held_out_loader("test")

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, index: int) -> Batch:
        return replace(batch, source=batch.source.to(device), target=batch.target.to(device))

    def _held_out_loader(self, split: str) -> DataLoader[Batch]:
        examples = HeldOutExamples(self.held_out(split), self.vocabulary)
        batches = TokenBatches(*examples.lengths(), self.evaluation_batch_tokens)
        return DataLoader(examples, batch_size=None, sampler=batches)

    def _training_fingerprint(self) -> object:
        return [corpus.fingerprint() for corpus in self.corpora("train")]

    def _read_training(self, activity: str) -> Iterator[Example]:
        yield from tqdm(chain.from_iterable(self.corpora("train")), activity, unit=" pairs")

    def _sample_sentences(self) -> list[str]:
        """A uniform sample of both sides, drawn in one pass with bounded memory."""
        examples = self._read_training("Reading")
        texts = (text for e in examples for text in (e.source, *e.references) if text)
        draw = random.Random(0).randrange
        sample: list[str] = []
        for seen, text in enumerate(texts):
            if seen < _VOCABULARY_SENTENCES:
                sample.append(text)
            elif (slot := draw(seen + 1)) < _VOCABULARY_SENTENCES:
                sample[slot] = text
        require(bool(sample), "The training corpus is empty.")
        return sample
