"""What every agent shares: acting, testing and checkpoints."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from numpy.typing import NDArray
from torch import Tensor

from ...datamodules.errors import InputError, require
from ...datamodules.textgames import TextGameData, View
from ..checkpoint import read_checkpoint, read_header, write_header
from .encoder import Encoder

FAMILY = "textgames"


class Agent(LightningModule):
    """An algorithm adds `probabilities`, `shape`, `training_step` and its optimizer.

    Args:
        init_from: A checkpoint of the same algorithm, whose weights alone are taken.
    """

    needs_valid_actions = True
    story: str  # on which it was trained

    def __init__(self, init_from: str | None = None) -> None:
        super().__init__()
        self.init_from = init_from
        self._is_restored = False
        self.generator = np.random.default_rng(torch.initial_seed())

    @staticmethod
    def load(path: str | Path) -> "Agent":
        """The agent in a checkpoint, on the CPU and ready to act."""
        from .stored import rebuild  # which imports the subclasses

        checkpoint = read_checkpoint(path)
        header = read_header(checkpoint, FAMILY)
        agent = rebuild(header)
        agent.story = header["story"]
        agent.load_state_dict(checkpoint["state_dict"])
        return agent.eval()

    def probabilities(self, views: Sequence[View]) -> NDArray[np.floating]:
        """(B, M): of each view's `commands`, then zeros."""
        raise NotImplementedError

    def shape(self) -> dict[str, Any]:
        """The constructor's arguments on which the weights depend, as primitives."""
        raise NotImplementedError

    def commands(self, view: View) -> Sequence[str]:
        return view.valid_actions

    def act(self, views: Sequence[View]) -> list[str]:
        """A command for each view, drawn from the policy."""
        cumulative = self.probabilities(views).cumsum(axis=1, dtype=np.float64)
        if not np.isfinite(cumulative).all():
            raise InputError("The policy is no longer finite. Lower the learning rate.")
        draws = self.generator.random((len(views), 1)) * cumulative[:, -1:]
        places = (cumulative > draws).argmax(axis=1)
        return [self.commands(view)[place] for view, place in zip(views, places, strict=True)]

    def explore(self, views: Sequence[View]) -> list[str]:
        """As `act`, in training."""
        return self.act(views)

    def read_sample(self, texts: list[str]) -> None:
        texts = self.trainer.strategy.broadcast(texts)  # one vocabulary for all processes
        for module in self.modules():
            if isinstance(module, Encoder):
                module.read_sample(texts)

    @property
    def data(self) -> TextGameData:
        datamodule = getattr(self.trainer, "datamodule", None)
        if not isinstance(datamodule, TextGameData):
            raise InputError(f"{type(self).__name__} needs TextGameData as its data.")
        return datamodule

    def setup(self, stage: str) -> None:
        self.data.attach(self, stage)
        self.story = self.data.story
        if stage == "fit" and self.init_from is not None and not self._is_restored:
            self.restore_network(read_checkpoint(self.init_from))

    def on_train_start(self) -> None:
        self.generator = np.random.default_rng(
            [torch.initial_seed(), self.global_rank, self.global_step]
        )
        # Resumed between two epochs, Lightning would give the next one a single step.
        batches = self.trainer.fit_loop.epoch_loop.batch_progress
        if batches.current.completed >= self.data.epoch_steps:
            batches.reset_on_run()
        # Adam's averages for silent units decay into denormals, on which a CPU crawls.
        torch.set_flush_denormal(True)

    def on_train_end(self) -> None:
        torch.set_flush_denormal(False)

    def test_step(self, *_: object) -> None:
        self.data.play_test()

    def adam(self, learning_rate: float) -> torch.optim.Adam:
        # The fused step is several times as fast, but Lightning cannot clip it in mixed precision.
        fused = self.trainer.precision == "32-true" and self.device.type in ("cpu", "cuda")
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.Adam(trained, learning_rate, fused=fused)

    def log_seldom(self, terms: dict[str, Tensor]) -> None:
        """Only when a logger will write: `log` takes as long as a small update."""
        if self.trainer._logger_connector.should_update_logs:
            self.log_dict({f"train/{name}": value.detach().mean() for name, value in terms.items()})

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        algorithm = type(self).__name__
        write_header(checkpoint, FAMILY, algorithm=algorithm, shape=self.shape(), story=self.story)

    def restore_network(self, checkpoint: dict[str, Any]) -> None:
        header = read_header(checkpoint, FAMILY)
        saved, own = (header["algorithm"], header["shape"]), (type(self).__name__, self.shape())
        require(
            saved == own,
            "The checkpoint holds {} with {}, but the config describes {} with {}. Use the "
            "config.yaml of its run.".format(*saved, *own),
        )
        self.load_state_dict(checkpoint["state_dict"])
        self._is_restored = True

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        trained = sum(parameter.requires_grad for parameter in self.parameters())
        for optimizer in checkpoint.get("optimizer_states", []):
            require(
                self.trainer.state.fn != "fit"
                or len(optimizer["param_groups"][0]["params"]) == trained,
                "A run cannot be resumed with target_entropy switched on or off. Start from its "
                "weights with --model.init_from instead.",
            )


def describe(encoder: Encoder) -> dict[str, Any]:
    return {"kind": type(encoder).__name__, **encoder.settings()}
