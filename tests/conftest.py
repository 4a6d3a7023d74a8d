import gc
import logging
import signal
import sys
from concurrent.futures import Executor, Future
from contextlib import closing
from typing import NamedTuple

import pytest
import torch

from stepcredit.modules.metrics.java import MeteorProcess
from stepcredit.pipelines import cli
from stepcredit.pipelines.commands import run
from stepcredit.pipelines.experiments.jobs import Jobs

TINY_MLE = [
    "--config=translation/synthetic_mle",
    "--model.network.width=32",
    "--model.network.feed_forward=32",
    "--model.network.encoder_layers=1",
    "--model.network.decoder_layers=1",
    "--model.optimizer.warmup_steps=10",
    "--data.train_pairs=300",
    "--data.held_out_pairs=11",
]


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all that the imports made


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STEPCREDIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for file in tmp_path.glob("*.py"):  # or the next test's file of that name is never read
        sys.modules.pop(file.stem, None)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def call_main(arguments):
    """The real entry point, in this process to spare the imports, with its traces removed."""
    log = logging.getLogger("stepcredit")
    logging_before = log.handlers, log.propagate  # a recipe's commands are calls within a call
    interrupt = signal.getsignal(signal.SIGINT)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["stepcredit", *map(str, arguments)])
        patch.setattr(sys, "path", list(sys.path))
        try:
            cli.main()
        except SystemExit as stop:
            return stop.code
        finally:
            log.handlers, log.propagate = logging_before
            signal.signal(signal.SIGINT, interrupt)
    return 0


@pytest.fixture
def stepcredit(capfd):
    def call(*arguments, status=0):
        capfd.readouterr()
        outcome = Outcome(call_main(arguments), *capfd.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return call


class _AtOnce(Executor):
    def submit(self, work, *arguments):
        future = Future()
        future.set_result(work(*arguments))
        return future


@pytest.fixture
def calls(stepcredit, monkeypatch):
    """Runs a recipe's commands in this process and thread, and lists them."""
    made = []

    def call(jobs, arguments, log):
        made.append(arguments[0])
        stepcredit(*arguments)

    monkeypatch.setattr(Jobs, "call", call)
    monkeypatch.setattr(run, "ThreadPoolExecutor", lambda count: _AtOnce())
    return made


@pytest.fixture
def tiny_mle():
    return TINY_MLE


@pytest.fixture(scope="session")
def mle_run(tmp_path_factory, _private_cache):
    """The folder of a short MLE run on synthetic data."""
    folder = tmp_path_factory.mktemp("mle")
    arguments = ["fit", *TINY_MLE, "--trainer.max_epochs=8", f"--trainer.default_root_dir={folder}"]
    assert call_main(arguments) == 0
    return folder


@pytest.fixture
def checkpoint(mle_run):
    return mle_run / "checkpoints" / "best.ckpt"


@pytest.fixture
def tiny_apdc(checkpoint):
    return [
        "--config=translation/synthetic_apdc",
        f"--model.init_from={checkpoint}",
        "--model.rollouts.count=2",
        "--data.train_pairs=300",
        "--data.held_out_pairs=11",
        "--data.batch_tokens=100",
        "--trainer.max_steps=3",
        "--trainer.log_every_n_steps=1",
        "--trainer.default_root_dir=rl",
    ]


@pytest.fixture(scope="session")
def meteor_process():
    with closing(MeteorProcess()) as process:
        yield process


@pytest.fixture
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the networks are tiny
    yield
    torch.set_num_threads(threads)
