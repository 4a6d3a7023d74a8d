"""Each private name that stepcredit uses does, in the installed Lightning, what it is used for."""

import json
import re
import sys
from pathlib import Path

import pytest
import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import LambdaCallback
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch.utils.data import DataLoader

from probes import probe, run_job
from stepcredit.datamodules.common import lightning_internals as internals
from support import CHECKOUT

QUIET = {"accelerator": "cpu", "logger": False, "enable_checkpointing": False}
QUIET |= {"enable_progress_bar": False, "enable_model_summary": False, "num_sanity_val_steps": 0}


class Toy(LightningModule):
    """Trains on four batches an epoch, and notes each step that it takes."""

    def __init__(self, note: str | int = 0):
        super().__init__()
        self.save_hyperparameters()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.steps = []

    def train_dataloader(self):
        return DataLoader(range(4))

    def val_dataloader(self):
        return DataLoader(range(2))

    def training_step(self, batch, index):
        self.steps.append((self.current_epoch, index))
        self.log("index", index)
        return self.weight**2

    def validation_step(self, batch, index):
        self.steps.append("validation")

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def fit(model, hooks=None, resume=None, **settings):
    settings = QUIET | {"max_epochs": 2, "limit_val_batches": 0} | settings
    Trainer(callbacks=LambdaCallback(**hooks or {}), **settings).fit(model, ckpt_path=resume)
    return model


def logged_steps():
    lines = next(Path().rglob("metrics.csv")).read_text().splitlines()
    return [int(line.rpartition(",")[2]) for line in lines[1:]]


def test_a_stop_waits_for_the_batch_and_its_validation():
    def stop(trainer, *_):
        internals.stop_after_this_batch(trainer, trainer.global_step == 2)

    model = Toy()
    with pytest.raises(SIGTERMException):
        fit(model, {"on_train_batch_end": stop}, limit_val_batches=1, val_check_interval=2)
    assert model.steps == [(0, 0), (0, 1), "validation"]


def test_one_ranks_checkpoint_is_the_one_that_lightning_saves():
    trainer = fit(Toy()).trainer
    trainer.save_checkpoint("saved.ckpt", weights_only=False)
    assert internals.checkpoint_of_this_rank(trainer) == torch.load("saved.ckpt")


def test_will_log_foretells_what_is_logged():
    foretold = []
    hooks = {"on_train_batch_start": lambda t, *_: foretold.append(internals.will_log(t))}
    fit(Toy(), hooks, logger=CSVLogger("."), log_every_n_steps=3)
    assert [step for step, will in enumerate(foretold) if will] == logged_steps() == [2, 5]


def test_loggers_can_count_updates_instead_of_batches():
    class Thrice(Toy):
        def training_step(self, batch, index):
            for _ in range(3):
                self.optimizers().step()
            internals.log_at_global_step(self.trainer)
            self.log("index", index)

    model = Thrice()
    model.automatic_optimization = False
    fit(model, logger=CSVLogger("."), log_every_n_steps=2, max_epochs=1)
    assert logged_steps() == [5, 11]


def test_an_update_without_the_optimizer_can_be_counted():
    class Twice(Toy):
        def training_step(self, batch, index):
            self.optimizers().step()
            internals.count_update(self.trainer)

    model = Twice()
    model.automatic_optimization = False
    assert fit(model, max_epochs=1).global_step == 8


def interrupted(hook, after_steps, **settings):
    """The checkpoint that is saved in this hook, once the toy has noted so many steps."""
    saved = []

    def save(trainer, model, *_):
        if len(model.steps) == after_steps and not saved:
            saved.append(internals.checkpoint_of_this_rank(trainer))

    fit(Toy(), {hook: save}, **settings)
    return saved[0]


def resumed(checkpoint, hooks=None, **settings):
    torch.save(checkpoint, "resumed.ckpt")
    return fit(Toy(), hooks, "resumed.ckpt", **settings).steps


VALIDATED = {"limit_val_batches": 2, "val_check_interval": 2}


@pytest.mark.parametrize(
    ("hook", "after_steps", "settings", "place", "next_steps"),
    [
        ("on_train_batch_start", 1, {}, (0, 1), [(0, 1)]),
        ("on_train_batch_end", 6, {}, (1, 2), [(1, 2)]),
        ("on_train_batch_end", 3, {"accumulate_grad_batches": 2}, (0, 2), [(0, 2)]),
        ("on_train_epoch_end", 4, {}, (1, 0), [(1, 0)]),
        ("on_train_epoch_end", 3, {"max_steps": 3}, (0, 3), [(0, 3)]),
        ("on_validation_batch_start", 3, VALIDATED, (0, 2), ["validation", "validation", (0, 2)]),
    ],
)
def test_rewound_counters_skip_and_repeat_nothing(hook, after_steps, settings, place, next_steps):
    checkpoint = interrupted(hook, after_steps, **settings)
    progress = internals.SavedProgress.of(checkpoint)
    progress.rewind_to_last_update(settings.get("accumulate_grad_batches", 1))
    assert (progress.epoch, progress.batches) == place
    assert resumed(checkpoint, **settings | {"max_steps": -1})[: len(next_steps)] == next_steps


def test_an_epoch_resumes_at_the_batch_that_is_set():
    checkpoint, begun = interrupted("on_train_batch_end", 1), []
    progress = internals.SavedProgress.of(checkpoint)
    progress.rewind_to_last_update(1)
    progress.batches = 3
    hooks = {"on_train_start": lambda trainer, _: begun.append(internals.batches_begun(trainer))}
    assert resumed(checkpoint, hooks)[:2] == [(0, 3), (1, 0)]
    assert begun == [3]


@pytest.mark.parametrize(("note", "may_name"), [(1, False), ("trap.Network", True)])
def test_only_text_that_lightning_would_parse_may_name_a_class(note, may_name, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["cli"])
    arguments = {"model": {"class_path": "toy.Toy", "init_args": {"note": note}}, "trainer": QUIET}
    monkeypatch.setitem(sys.modules, "toy", sys.modules[__name__])
    cli = LightningCLI(args=arguments, run=False, seed_everything_default=False)
    by_cli, by_hand = (fit(model, max_epochs=1).trainer for model in (cli.model, Toy(note)))
    assert internals.may_name_a_class(internals.checkpoint_of_this_rank(by_cli)) == may_name
    assert not internals.may_name_a_class(internals.checkpoint_of_this_rank(by_hand))


def test_two_ranks_validate_by_the_clock_of_the_first_which_launched_the_second(tiny_mle):
    options = "--trainer.devices=2", "--trainer.strategy=ddp", "--trainer.accelerator=cpu"
    options += "--trainer.val_check_interval=00:02:30:00", "--trainer.max_steps=7"
    options += "--trainer.max_time=null", "--trainer.default_root_dir=.", probe("FastClocks")
    options += "--data.batch_tokens=50", "--model.search.max_length=3"
    status, errors = run_job("fit", *tiny_mle, *options)
    assert status == 0, errors
    history = json.loads(Path("results.json").read_bytes())["fit"]["history"]
    assert [check["step"] for check in history] == [3, 6, 7]
    first, second = (json.loads(Path(f"processes{rank}.json").read_bytes()) for rank in (0, 1))
    assert (first["launched"], second["launched"]) == ([second["own"]], [])


def test_no_other_file_reaches_into_the_trainer():
    folders = "pipelines", "modules", "datamodules"
    files = [path for folder in folders for path in (CHECKOUT / folder).rglob("*.py")]
    private = re.compile(r"trainer\._|fit_loop|from lightning.* import .*\b_[a-z]")
    reaching = [path.name for path in files if private.search(path.read_text(encoding="utf-8"))]
    assert reaching == ["lightning_internals.py"]
