"""What the DataModules of every generation task share."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..common.cache import cached_folder, digest_of
from ..common.errors import require, require_non_negative, require_positive
from ..readers.example import Example
from .batching.batch import Batch
from .batching.coverage import check_training_characters
from .batching.held_out import HeldOutExamples
from .batching.sources import Sources
from .batching.token_batches import TokenBatches
from .batching.tokenized import TokenizedPairs, write_tokenized
from .batching.training_batches import TrainingBatches
from .task import Task
from .vocabularies.base import Tokenized, Vocabulary
from .vocabularies.subwords import SubwordVocabulary, sample_sentences
from .vocabularies.words import Words, WordVocabulary

_SPLITS_OF_STAGE = {
    "fit": ["train", "validation"],
    "validate": ["validation"],
    "test": ["test"],
    "predict": ["test"],
}

log = logging.getLogger(__name__)


@runtime_checkable
class _Model(Protocol):
    def trained_vocabulary(self) -> Vocabulary | None: ...

    def readable(self, batch: Batch) -> Batch: ...


def _digest(examples: Iterable[Example]) -> str:
    """A row's other columns count, since a reward may read them."""
    return digest_of([*e, e.columns] if e.columns else e for e in examples)


class GenerationData(LightningDataModule, ABC):
    """Sources with reference texts, in the splits `train`, `validation` and `test`.

    Args:
        target_language: A code such as `de` or `zh`. It picks the metrics' tokenizers.
        vocabulary_size: The most tokens to learn. A trained model keeps its own vocabulary.
        words: Learn a vocabulary of whole words. Without it, one of subwords.
        character_coverage: The share of the text whose characters get a subword of their own.
        batch_tokens: Text tokens on a training batch's longer side, padding included, per device.
        evaluation_batch_tokens: The same for validation and test.
        num_workers: Processes that assemble training batches; 0 uses the main one.
    """

    description: str  # what reports call this data
    needs_references = True  # whether a training example without one is skipped
    counts_tokens = True  # otherwise `batch_tokens` is a number of examples
    _served: _Model | None = None

    def __init__(
        self,
        target_language: str | None = None,
        vocabulary_size: int = 4000,
        words: Words | None = None,
        character_coverage: float = 1.0,
        batch_tokens: int = 1500,
        evaluation_batch_tokens: int = 2000,
        num_workers: int = 0,
    ) -> None:
        super().__init__()
        require_positive(
            vocabulary_size=vocabulary_size,
            batch_tokens=batch_tokens,
            evaluation_batch_tokens=evaluation_batch_tokens,
        )
        require(0.98 <= character_coverage <= 1, "character_coverage must be from 0.98 to 1.")
        require_non_negative(num_workers=num_workers)
        self.target_language = target_language
        self.vocabulary_size = vocabulary_size
        self.words = words
        self.character_coverage = character_coverage
        self.batch_tokens = batch_tokens
        self.evaluation_batch_tokens = evaluation_batch_tokens
        self.num_workers = num_workers
        self._held_out: dict[str, list[Example]] = {}
        self._batches: TrainingBatches | None = None

    @property
    @abstractmethod
    def task(self) -> Task: ...

    @property
    def task_name(self) -> str:
        """That of `task`, without preparing any source."""
        return self.task.name

    @abstractmethod
    def examples(self, split: str) -> Iterable[Example]:
        """A split's examples, in the order of their files."""

    @abstractmethod
    def sources(self, split: str) -> Sources: ...

    @abstractmethod
    def _training_fingerprint(self) -> object:
        """Everything that decides the training examples, for cache keys."""

    @property
    @abstractmethod
    def _length_limits(self) -> dict[str, int]:
        """The settings that `_fit_lengths` follows."""

    @abstractmethod
    def _fit_lengths(self, row: Tokenized) -> Tokenized:
        """A training example with its long targets cut, or left out."""

    def digest(self, split: str) -> str:
        """A hash of a split's examples, which stays the same when their files are moved."""
        if split != "train":
            return _digest(self.held_out(split))

        def build(folder: Path) -> None:
            (folder / "digest").write_text(_digest(self.examples("train")))

        inputs = [self.task_name, self._training_fingerprint()]
        return (cached_folder("digest-2", inputs, build) / "digest").read_text()

    def setup(self, stage: str) -> None:
        self._batches = None
        # Caches are built under a lock, so every rank may ask for them here. The small splits
        # come first: a mistake in them should not wait for the tokenization of a large corpus.
        for split in reversed(_SPLITS_OF_STAGE[stage]):
            if split != "train":
                self.held_out(split)
            elif self.trainer is None or self.trainer.is_global_zero:
                counts = self.training_pairs.counts
                unit = f"pairs ({self.description})" if self.needs_references else "prompts"
                skipped = f"; skipped {self._skipped(counts)}"
                skipped *= bool(counts["empty"] or counts["too_long"])
                log.info(f"Training on {counts['kept']:,} {unit}{skipped}.")

    @cached_property
    def run_seed(self) -> int:
        """PyTorch's seed before training, which moves it at every step."""
        return torch.initial_seed()

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """That of the model being run if it is a trained one; else learnt from the corpus."""
        if self._model is not None and (trained := self._model.trained_vocabulary()):
            if self.needs_references:  # `Prompts` shows no such settings
                log.info(
                    f"Keeping the model's vocabulary of {len(trained):,} tokens, and not "
                    "learning one from the data."
                )
            return trained

        def build(folder: Path) -> None:
            (folder / "model").write_bytes(self._learn_vocabulary().model)

        rules = asdict(self.words) if self.words else self.character_coverage
        inputs = [self._training_fingerprint(), self.vocabulary_size, rules]
        model_bytes = (cached_folder("vocabulary-3", inputs, build) / "model").read_bytes()
        return WordVocabulary(model_bytes) if self.words else SubwordVocabulary(model_bytes)

    @cached_property
    def training_pairs(self) -> TokenizedPairs:
        vocabulary, sources = self.vocabulary, self.sources("train")

        def tokenize(examples: Sequence[Example]) -> list[Tokenized]:
            return list(map(self._fit_lengths, sources.tokenize(examples, vocabulary)))

        def build(folder: Path) -> None:
            write_tokenized(
                self._read_training("Tokenizing"), tokenize, folder, self.needs_references
            )

        inputs = [self._training_fingerprint(), vocabulary.digest, self._length_limits]
        folder = cached_folder("tokenized-3", inputs, build)
        pairs = TokenizedPairs(folder, sources, self.counts_tokens)
        require(
            pairs.counts["kept"] > 0,
            f"No training pair is left: skipped {self._skipped(pairs.counts)}.",
        )
        check_training_characters(pairs, vocabulary, sources)
        return pairs

    def held_out(self, split: str) -> list[Example]:
        """The examples of `validation` or `test`."""
        if split not in self._held_out:
            examples = list(self.examples(split))
            require(bool(examples), f"The {split} corpus is empty.")
            self._held_out[split] = examples
        return self._held_out[split]

    def train_dataloader(self) -> TrainingBatches:
        if self._batches is None:
            self._batches = TrainingBatches(
                self.training_pairs,
                self.batch_tokens,
                self.run_seed,
                self.num_workers,
                self.trainer,
            )
        return self._batches

    def state_dict(self) -> dict[str, Any]:
        return {} if self._batches is None else self._batches.place()

    def resume_epoch(self, state_dict: dict[str, Any], epoch: int, done: int) -> int:
        """The epoch's step to go on from, even with other batches or another number of ranks."""
        return self.train_dataloader().resume(state_dict, epoch, done)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._held_out_loader("validation")

    def test_dataloader(self) -> DataLoader[Batch]:
        return self._held_out_loader("test")

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self._held_out_loader("test")

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, index: int) -> Batch:
        return (batch if self._model is None else self._model.readable(batch)).to(device)

    @contextmanager
    def serving(self, model: _Model) -> Iterator[None]:
        """Prepare examples for this model, where no trainer says which one is being run."""
        self._served = model
        try:
            yield
        finally:
            self._served = None

    @property
    def _model(self) -> _Model | None:
        module = self._served or (self.trainer.lightning_module if self.trainer else None)
        return module if isinstance(module, _Model) else None

    def _held_out_loader(self, split: str) -> DataLoader[Batch]:
        examples = HeldOutExamples(self.held_out(split), self.vocabulary, self.sources(split))
        batches = TokenBatches(*examples.lengths(), self.evaluation_batch_tokens)
        return DataLoader(examples, batch_size=None, sampler=batches)

    def _skipped(self, counts: dict[str, int]) -> str:
        empty = f"{counts['empty']:,} with an empty side"
        limit = self._length_limits.get("max_length")
        return f"{empty} and {counts['too_long']:,} longer than {limit} tokens" if limit else empty

    def _read_training(self, activity: str) -> Iterator[Example]:
        yield from tqdm(self.examples("train"), activity, unit=" examples")

    def _training_texts(self) -> Iterator[str]:
        reads_text = not self.task.reads_images
        for source, references in self._read_training("Reading"):
            yield from filter(None, [source, *references] if reads_text else references)

    def _learn_vocabulary(self) -> Vocabulary:
        if self.words:
            return WordVocabulary.train(self._training_texts(), self.vocabulary_size, self.words)
        sentences = sample_sentences(self._training_texts())
        log.info(f"Learning a vocabulary from {len(sentences):,} sentences.")
        return SubwordVocabulary.train(sentences, self.vocabulary_size, self.character_coverage)
