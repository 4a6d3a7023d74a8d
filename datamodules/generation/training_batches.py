"""The training loader."""

import os
import signal
import threading
from collections.abc import Iterator

import torch
from lightning import Trainer
from torch.utils.data import DataLoader

from .batch import Batch
from .batching import TokenBatches
from .tokenized import TokenizedPairs


class TrainingBatches:
    """This rank's share of an epoch, from wherever the trainer stands in it.

    Not a DataLoader itself, which Lightning would shard anew and resume from its first batch.
    """

    def __init__(
        self, pairs: TokenizedPairs, batches: TokenBatches, workers: int, trainer: Trainer | None
    ) -> None:
        self.dataset, self.sampler = pairs, batches  # Lightning sets a `sampler`'s epoch
        self._workers, self._trainer = workers, trainer
        self._rank, self._ranks = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)

    def __len__(self) -> int:
        return -(-len(self.sampler) // self._ranks)

    def __iter__(self) -> Iterator[Batch]:
        # As a generator, this runs at the first fetch, when the trainer has restored its place.
        trainer, epoch = self._trainer, list(self.sampler)
        is_training = trainer is not None and trainer.training
        done = trainer.fit_loop.epoch_loop.batch_progress.current.ready if trainer else 0
        places = range(self._rank, len(self) * self._ranks, self._ranks)[done * is_training :]
        yield from DataLoader(
            self.dataset,
            batch_size=None,
            sampler=[epoch[place % len(epoch)] for place in places],  # no rank may run out early
            num_workers=self._workers,
            worker_init_fn=_stop_only_for_the_parent,
            generator=torch.Generator(),
        )


def _stop_only_for_the_parent(worker: int) -> None:
    """A scheduler signals a whole job, and a worker's death would keep the parent from saving."""

    def wait() -> None:
        while signal.sigwaitinfo([signal.SIGTERM]).si_pid != os.getppid():
            pass
        os._exit(0)

    if hasattr(signal, "sigwaitinfo"):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        threading.Thread(target=wait, daemon=True).start()
