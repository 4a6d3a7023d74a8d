"""What a network writes outside training: in validation, in tests and for new sources."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DistributedSampler
from tqdm import tqdm

from ....datamodules.common.errors import InputError, require
from ....datamodules.generation import Batch, GenerationData
from ....datamodules.generation.new_sources import image_batches, photograph_batches, text_batches
from ....datamodules.generation.task import Task
from ....datamodules.readers.example import Prompt
from ...common.resumable import Resumable
from ..decoding.rules import Rules, Search
from ..decoding.search import beam_search
from ..networks.layers import without_dropout
from ..networks.protocol import Encoded, Network
from .losses import cross_entropy

log = logging.getLogger(__name__)

# `hypotheses`, the texts, and `ended`, which is false where the length limit cut one. With a
# reward, also `rewards` and their `parts`.
Generated = dict[str, list[Any]]


def _fail(error: InputError) -> None:
    raise error


class Inference(Resumable):
    """The half of `GenerationModule` that decodes by beam search and learns nothing."""

    network: Network
    task: Task
    search: Search

    @property
    def rules(self) -> Rules:
        """The search as it applies to this network."""
        return self.search.rules(self.network)

    @property
    def data(self) -> GenerationData:
        datamodule = getattr(self.trainer, "datamodule", None)
        if not isinstance(datamodule, GenerationData):
            raise InputError("Text generation needs a DataModule such as Translation as its data.")
        return datamodule

    def readable(self, batch: Batch) -> Batch:
        """The batch as this network can read it. The DataModule passes each through here."""
        vocabulary = self.network.vocabulary
        batch = replace(batch, keeps_white_space=self.task.name == "prompts")
        copies = self.network.copies
        return batch if copies else batch.without_copies(len(vocabulary), vocabulary.unknown)

    def validation_step(self, batch: Batch, index: int) -> Generated:
        return self._evaluate(batch, index, "val", self.rules.validation_beam_size)

    def test_step(self, batch: Batch, index: int) -> Generated:
        return self._evaluate(batch, index, "test", self.rules.beam_size)

    def predict_step(self, batch: Batch, index: int) -> Generated:
        best = self._search(batch, self.network.encode(batch.source), self.rules.beam_size)
        return self._generated(best, batch)

    @torch.no_grad()
    def generate(
        self,
        sources: Sequence[Prompt] | Sequence[Path],
        batch_tokens: int = 2000,
        progress: bool = False,
        on_error: Callable[[InputError], None] = _fail,
    ) -> list[str]:
        """The best output for each source, by beam search. A captioner's sources are file paths.

        A source may also be a list of chat messages.
        An image that cannot be read is an error; if `on_error` lets it pass, its output is empty.
        """
        require(not isinstance(sources, str), "generate takes a list of texts, not one text.")
        if not sources:
            return []
        vocabulary = self.network.vocabulary
        if not self.task.reads_images:
            texts = [text if isinstance(text, list) else str(text) for text in sources]
            batches = text_batches(texts, self.task, vocabulary, batch_tokens)
        elif self.task.feature_size is None:
            batches = photograph_batches(
                [Path(str(name)) for name in sources], vocabulary, on_error
            )
        else:
            batches = image_batches(
                [Path(str(name)) for name in sources], self.task, self.device, on_error
            )
        outputs, cut = [""] * len(sources), []
        bar = tqdm(desc="Generating", total=len(sources), unit=" sources", disable=not progress)
        with bar, self.without_dropout():
            for loaded in batches:
                batch = self.readable(loaded.to(self.device))
                best = self._search(batch, self.network.encode(batch.source), self.rules.beam_size)
                for row, ids, text in zip(batch.ids, best, self._decode(best, batch), strict=True):
                    outputs[row] = text
                    if ids and ids[-1] not in vocabulary.ends:
                        cut.append(row)
                bar.update(len(best))
        if cut:
            has_ratio = self.rules.max_length_ratio is not None and not self.task.reads_images
            mend = " and max_length_ratio, or split long lines to be translated" * has_ratio
            log.warning(
                f"{len(cut):,} output(s) stop at the length limit, first on line {min(cut) + 1}. "
                f"For longer ones, raise the search's max_length{mend}."
            )
        return outputs

    def without_dropout(self) -> AbstractContextManager[None]:
        return without_dropout(self.network)

    def rewards_of(self, outputs: list[list[int]], batch: Batch) -> Tensor | None:
        """[B], the reward of each example's output in an evaluation, if the algorithm has one."""
        return None

    def _evaluate(self, batch: Batch, index: int, prefix: str, beam_size: int) -> Generated:
        def log_mean(name: str, value: Tensor, count: int) -> None:
            # Lightning rounds the ranks' mean weight down.
            weight = 0 if self._is_padding(index) else count * self.trainer.world_size
            on_bar = name == "reward" and self.task.name == "prompts"
            self.log(f"{prefix}/{name}", value, on_bar, batch_size=weight, sync_dist=True)

        encoded = self.network.encode(batch.source)
        split = self.data.held_out("test" if prefix == "test" else "validation")
        if any(example.references for example in split):
            loss = cross_entropy(self.network.score_lazily(encoded, batch.target), batch.target)
            log_mean("cross_entropy", loss, int(batch.target.lengths.sum()))
        best = self._search(batch, encoded, beam_size)
        generated = self._generated(best, batch)
        if (rewards := self.rewards_of(best, batch)) is not None and batch.scored:
            log_mean(
                "reward",
                rewards.nanmean().nan_to_num().to(self.device),
                int(rewards.isfinite().sum()),
            )
            found = [batch.scored(row, ids) for row, ids in enumerate(best)]
            generated["rewards"] = [each.reward if each else 0.0 for each in found]
            generated["parts"] = [each.parts if each else {} for each in found]
        return generated

    def _generated(self, outputs: list[list[int]], batch: Batch) -> Generated:
        ended = [not ids or ids[-1] in self.network.vocabulary.ends for ids in outputs]
        return {"hypotheses": self._decode(outputs, batch), "ended": ended}

    def _is_padding(self, index: int) -> bool:
        """Whether this batch is a repeat, given so that all ranks have as many."""
        trainer = self.trainer
        loader = trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders
        sampler: Any = getattr(loader, "sampler", None)
        if not isinstance(sampler, DistributedSampler):
            return False
        return index * sampler.num_replicas + sampler.rank >= len(sampler.dataset)  # type: ignore[arg-type]

    def _search(self, batch: Batch, encoded: Encoded, beam_size: int) -> list[list[int]]:
        rules = replace(self.rules, beam_size=beam_size)
        best = beam_search(self.network, encoded, rules.limits(batch.source), rules).tolist()
        # An empty source gets an empty output, not an invented one.
        return [ids if text else [] for ids, text in zip(best, batch.source_texts, strict=True)]

    def _decode(self, outputs: list[list[int]], batch: Batch) -> list[str]:
        vocabulary = self.network.vocabulary
        return [batch.decode(vocabulary, row, [ids])[0] for row, ids in enumerate(outputs)]
