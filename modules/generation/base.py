"""What every generation algorithm shares: its network, optimizer, evaluation and checkpoints."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule
from tqdm import tqdm

from ...datamodules.errors import InputError, require
from ...datamodules.files.text import clean
from ...datamodules.generation import Batch, Sequences, Translation, Vocabulary
from ...datamodules.generation.batching import TokenBatches
from ...datamodules.generation.corpus import Example
from ...datamodules.generation.held_out import HeldOutExamples
from ..checkpoint import read_checkpoint, read_header, write_header
from .decoding.search import Search, beam_search
from .losses import cross_entropy
from .networks.protocol import Encoded, Network
from .optimizer import Optimizer

_FAMILY = "generation"
_TASK = "translation"
_VOCABULARY_KIND = "sentencepiece"

log = logging.getLogger(__name__)


class GenerationModule(LightningModule):
    """A network that generates text. An algorithm adds `training_step`.

    Args:
        network: The network to train. With `init_from` it may be left out.
        init_from: A checkpoint whose network and vocabulary to start from. Nothing else is taken.
        optimizer: AdamW and its schedule.
        search: How outputs are decoded.
    """

    network: Network

    def __init__(
        self,
        network: Network | None = None,
        init_from: str | None = None,
        optimizer: Optimizer = Optimizer(),
        search: Search = Search(),
    ) -> None:
        super().__init__()
        # Hyperparameters stay out of checkpoints: LightningCLI would silently prefer them, and
        # their class, to the command line. The run's config.yaml records them.
        if network is not None:
            self.network = network
        self.init_from = init_from
        self.optimizer = optimizer
        self.search = search

    @staticmethod
    def load(path: str | Path) -> "GenerationModule":
        """The model in any algorithm's checkpoint, on the CPU and ready to generate."""
        checkpoint = read_checkpoint(path)
        module = GenerationModule(search=Search(**read_header(checkpoint, _FAMILY)["search"]))
        module.restore_network(checkpoint)
        return module.eval()

    @property
    def data(self) -> Translation:
        datamodule = getattr(self.trainer, "datamodule", None)
        if not isinstance(datamodule, Translation):
            raise InputError("Text generation needs a DataModule such as Translation as its data.")
        return datamodule

    def trained_vocabulary(self) -> Vocabulary | None:
        """The vocabulary that the network is tied to, if any. This loads `init_from`."""
        if not self._is_bound() and self.init_from is not None:
            self.restore_network(read_checkpoint(self.init_from))
        return self.network.vocabulary if self._is_bound() else None

    def setup(self, stage: str) -> None:
        if self.trained_vocabulary() is None:
            require(
                hasattr(self, "network"),
                "There is no network. Start from a trained one with --model.init_from CHECKPOINT, "
                "or set model.network.",
            )
            self.network.bind(self.data.vocabulary)
        require(
            self.network.vocabulary.digest == self.data.vocabulary.digest,
            "The DataModule was tokenized for another model. Make a new one for this model.",
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.optimizer.build(self.parameters())

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        self.optimizer.apply(optimizer, update=self.global_step + 1)
        self.log("train/learning_rate", optimizer.param_groups[0]["lr"])

    def validation_step(self, batch: Batch, index: int) -> dict[str, list[str]]:
        return self._evaluate(batch, "val", self.search.validation_beam_size)

    def test_step(self, batch: Batch, index: int) -> dict[str, list[str]]:
        return self._evaluate(batch, "test", self.search.beam_size)

    def predict_step(self, batch: Batch, index: int) -> dict[str, list[str]]:
        encoded = self.network.encode(batch.source)
        best = self._search(batch.source, encoded, self.search.beam_size)
        return {"hypotheses": self.network.vocabulary.decode(best)}

    @torch.no_grad()
    def generate(
        self, sources: Sequence[str], batch_tokens: int = 2000, progress: bool = False
    ) -> list[str]:
        """The best output for each source text, by beam search."""
        require(not isinstance(sources, str), "generate takes a list of texts, not one text.")
        if not sources:
            return []
        examples = [Example(clean(text), []) for text in sources]
        dataset = HeldOutExamples(examples, self.network.vocabulary)
        outputs: dict[int, list[int]] = {}
        bar = tqdm(desc="Generating", total=len(sources), unit=" lines", disable=not progress)
        with bar, self.without_dropout():
            for rows in TokenBatches(*dataset.lengths(), batch_tokens):
                source = dataset[rows].source.to(self.device)
                best = self._search(source, self.network.encode(source), self.search.beam_size)
                outputs.update(zip(rows.tolist(), best, strict=True))
                bar.update(len(rows))
        vocabulary = self.network.vocabulary
        if cut := [row for row, ids in outputs.items() if ids and ids[-1] != vocabulary.end]:
            log.warning(
                f"{len(cut):,} output(s) stop at the length limit, first on line {min(cut) + 1}. "
                "Split long lines into sentences, or raise max_length."
            )
        return vocabulary.decode(outputs[row] for row in range(len(sources)))

    @contextmanager
    def without_dropout(self) -> Iterator[None]:
        was_training = self.network.training
        self.network.eval()
        try:
            yield
        finally:
            self.network.train(was_training)

    def _evaluate(self, batch: Batch, prefix: str, beam_size: int) -> dict[str, list[str]]:
        encoded = self.network.encode(batch.source)
        loss = cross_entropy(self.network.score(encoded, batch.target.tokens), batch.target)
        tokens = int(batch.target.lengths.sum())
        self.log(f"{prefix}/cross_entropy", loss, batch_size=tokens, sync_dist=True)
        best = self._search(batch.source, encoded, beam_size)
        return {"hypotheses": self.network.vocabulary.decode(best)}

    def _search(self, source: Sequences, encoded: Encoded, beam_size: int) -> list[list[int]]:
        # An empty source is the end token alone. It gets an empty output, not an invented one.
        limits = self.search.limits(source)
        best = beam_search(self.network, encoded, limits, beam_size, self.search.length_penalty)
        return Sequences(best.tokens, best.lengths * (source.lengths > 1)).tolist()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        network = self.network
        write_header(
            checkpoint,
            _FAMILY,
            task=_TASK,
            algorithm=type(self).__name__,
            network={
                "name": type(network).__name__,
                "shape": network.shape,
                "regularization": network.regularization,
            },
            vocabulary={
                "kind": _VOCABULARY_KIND,
                "model": torch.frombuffer(bytearray(network.vocabulary.model), dtype=torch.uint8),
            },
            search=asdict(self.search),
        )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.restore_network(checkpoint)

    def restore_network(self, checkpoint: dict[str, Any]) -> None:
        """Take the network's shape, vocabulary and weights from a loaded checkpoint."""
        header = read_header(checkpoint, _FAMILY)
        require(
            (header["task"], header["vocabulary"]["kind"]) == (_TASK, _VOCABULARY_KIND),
            f"The checkpoint is for {header['task']} with a {header['vocabulary']['kind']} "
            "vocabulary, which this version cannot load. Upgrade stepcredit.",
        )
        name, shape = header["network"]["name"], header["network"]["shape"]
        vocabulary = Vocabulary(header["vocabulary"]["model"].cpu().numpy().tobytes())
        if not hasattr(self, "network"):
            require(
                name in Network.known,
                f"The checkpoint holds a {name} network. Import the module that defines it first.",
            )
            self.network = Network.known[name](**shape, **header["network"]["regularization"])
        require(
            (name, shape) == (type(self.network).__name__, self.network.shape),
            f"The checkpoint holds a {name} with {shape}, but model.network is a "
            f"{type(self.network).__name__} with {self.network.shape}. Set model.network to null.",
        )
        if not self._is_bound():
            self.network.bind(vocabulary)
        require(
            vocabulary.digest == self.network.vocabulary.digest,
            "The checkpoint has another vocabulary than this model. Pass it as init_from.",
        )
        weights = checkpoint["state_dict"].items()
        self.network.load_state_dict(
            {k.removeprefix("network."): v for k, v in weights if k.startswith("network.")}
        )

    def _is_bound(self) -> bool:
        return hasattr(self, "network") and hasattr(self.network, "vocabulary")
