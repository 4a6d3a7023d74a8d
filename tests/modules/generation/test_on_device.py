"""A pretrained model on the GPU if there is one, and otherwise on the CPU.

`scripts/check-gpu` runs this file without conftest.py, so it needs neither that nor the CLI.
"""

import copy
import os
from contextlib import nullcontext
from unittest import mock

import pytest
import torch
from lightning import Trainer

import tiny_language_models
from stepcredit.datamodules import InputError
from stepcredit.datamodules.generation import Prompts, Sequences, SyntheticTranslation
from stepcredit.modules.generation import GRPO, MLE, ChrF, Pretrained, Rollouts, Search, Transformer
from stepcredit.modules.generation.networks.layers import without_dropout
from stepcredit.modules.generation.networks.pretrained.layers import checkpoint_activations
from stepcredit.pipelines.strategies import FullySharded
from support import needs_newer_torch, sources

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ROWS = [{"prompt": text, "reference": text} for text in ("the dog", "a cat runs")]


def loaded(folder, kind="llama", dtype=None, **changes):
    network = Pretrained(tiny_language_models.decoder_only(folder, kind, **changes), dtype=dtype)
    network.load_pretrained()
    return network


@torch.no_grad()
def test_the_tree_draws_what_the_models_own_forward_pass_prefers_in_bfloat16(tmp_path):
    network = loaded(tmp_path, dtype="bfloat16", initializer_range=0.1).to(DEVICE).eval()
    source, limits = sources().to(DEVICE), torch.full((3,), 6, device=DEVICE)
    outputs = Rollouts(top_n=1).sample(network, network.encode(source), limits)
    assert network.runner.shares_source
    for prompt, output in zip(source.tolist(), outputs.tolist(), strict=True):
        tokens = torch.tensor([prompt + output], device=DEVICE)
        logits = network.model(tokens).logits[0, len(prompt) - 1 : -1].float()
        drawn = logits.gather(1, tokens[0, len(prompt) :, None])[:, 0]
        assert (logits.amax(1) - drawn).max() < 0.1 * logits.std()


@needs_newer_torch
@torch.no_grad()
def test_a_compiled_model_is_traced_twice_in_a_decode_with_forks(tmp_path):
    network = loaded(tmp_path, dtype="bfloat16", num_hidden_layers=1).to(DEVICE).eval()
    encoded, limits = network.encode(sources().to(DEVICE)), torch.full((3,), 12, device=DEVICE)
    samples, graphs = Rollouts().sample(network, encoded, limits), []

    def rollouts():
        torch.manual_seed(0)
        return Rollouts(2).continue_prefixes(network, encoded, samples, limits).tolist()

    expected = rollouts()
    network.model.compile(backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    assert rollouts() == expected
    assert len(graphs) == 2  # for the first step, and for all others


@pytest.mark.parametrize("has_dropout", [False, True])
def test_checkpointed_layers_keep_less_and_give_the_same_gradient(tmp_path, has_dropout):
    plain = loaded(tmp_path, "gpt2").to(DEVICE)
    checkpointed = copy.deepcopy(plain)
    checkpoint_activations(checkpointed.model)
    outputs = Sequences.pad([[7, 8, 9], [9], [5, 6]]).to(DEVICE)

    def gradient_and_kept_values(network):
        kept = []
        network.encode(sources().to(DEVICE))  # the trial
        torch.manual_seed(0)
        hooks = torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t) or t, lambda t: t)
        with hooks, nullcontext() if has_dropout else without_dropout(network):
            logits = network.score_lazily(network.encode(sources().to(DEVICE)), outputs).whole()
        logits.square().mean().backward()  # in training mode again
        return [p.grad for p in network.parameters()], sum(map(torch.numel, kept))

    (expected, all_kept), (gradient, kept) = map(gradient_and_kept_values, (plain, checkpointed))
    torch.testing.assert_close(gradient, expected)
    assert kept < all_kept / 2


@pytest.fixture
def fit():
    def fit(model, data=None, **settings):
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        trainer = Trainer(
            accelerator=DEVICE, devices=1, max_steps=2, enable_checkpointing=False,
            limit_val_batches=0, gradient_clip_val=1, **quiet, **settings,
        )  # fmt: skip
        trainer.fit(model, data or Prompts(ROWS, ROWS))

    with mock.patch.dict(os.environ):  # Lightning leaves this process's rank there
        yield fit
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


@needs_newer_torch
def test_a_model_that_trained_sharded_in_bfloat16_is_whole_afterwards(tmp_path, fit):
    network = loaded(tmp_path / "model")
    own, before = network.model, copy.deepcopy(network.state_dict())
    options = {"search": Search(max_length=8), "kl_weight": 0.1, "activation_checkpointing": True}
    model = GRPO(network, reward=ChrF(), **options)
    fit(model, strategy=FullySharded(), precision="bf16-mixed")
    assert network.model is own
    for name, weight in network.state_dict().items():
        assert 0 < (weight - before[name]).abs().max() < 1e-5, name  # bfloat16 has no such steps
    assert len(model.generate(["a dog"])) == 1
    model.save_pretrained(tmp_path / "exported")


def test_what_cannot_be_sharded_is_refused(tmp_path, fit):
    with_a_head = MLE(loaded(tmp_path / "llama"))
    with_a_head.head = torch.nn.Linear(2, 2)
    reasons = {
        "Image models": MLE(Pretrained(tiny_language_models.llava(tmp_path / "llava"))),
        "drops layers": MLE(loaded(tmp_path / "opt", "opt", layerdrop=0.1)),
        "weights outside": with_a_head,
    }
    for reason, model in reasons.items():
        with pytest.raises(InputError, match=reason):
            fit(model, strategy=FullySharded())
    with pytest.raises(InputError, match="Only a Pretrained"):
        fit(MLE(Transformer()), SyntheticTranslation(20, 2), strategy=FullySharded())
    with pytest.raises(InputError, match="needs a Pretrained"):
        fit(MLE(Transformer(), activation_checkpointing=True), SyntheticTranslation(20, 2))
