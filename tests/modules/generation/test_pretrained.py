import json
import pickle
import shutil
from itertools import product
from pathlib import Path
from unittest import mock

import pytest
import torch
import transformers
from lightning import Trainer, seed_everything

import tiny_models
from stepcredit.datamodules import InputError
from stepcredit.datamodules.generation import (
    Corpus,
    FastText,
    Sequences,
    Summarization,
    Translation,
)
from stepcredit.datamodules.generation.vocabularies.pretrained import PretrainedVocabulary
from stepcredit.modules.generation import (
    APG,
    MLE,
    Correction,
    GenerationModule,
    Optimizer,
    Pretrained,
    Prior,
    Rollouts,
    Search,
)

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")
SOURCES = [f"the {c} {a}{v}" for c, a, v in product(("red", "blue"), ("dog", "cat"), ("", " runs"))]
TARGETS = [" ".join(text.split()[:0:-1]) for text in SOURCES]
QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}


@pytest.fixture(params=["t5", "untied_t5", "bart", "marian"])
def folder(request):
    return getattr(tiny_models, request.param)(Path("original"))


def loaded(folder, **settings):
    network = Pretrained(folder, **settings)
    network.load_pretrained()
    return network


def fit(model, steps, task=Summarization, **options):
    Path("s").write_text("\n".join(SOURCES))
    Path("t").write_text("\n".join(TARGETS))
    trainer = Trainer(max_steps=steps, limit_val_batches=0, devices=1, **QUIET, **options)
    trainer.fit(model, task(Corpus("s", "t"), Corpus("s", "t")))
    trainer.save_checkpoint("model.ckpt")
    return model


@torch.no_grad()
def test_the_forked_cache_equals_the_models_own_forward_pass(folder):
    network = loaded(folder).eval()
    start, sources = network.vocabulary.start, network.vocabulary.encode_sources(SOURCES[:3], 99)
    decoder = network.decoder(network.encode(Sequences.pad(sources)), 20)
    paths = [(source, []) for source in sources]
    for parents, tokens in [
        ([0, 1, 2], [start] * 3),
        ([0, 0, 1, 2], [4, 5, 6, 7]),
        ([1, 1, 2, 3], [8, 9, 4, 4]),  # the same sources as before, by other parents
        ([0, 3, 3], [5, 6, 7]),
    ]:
        paths = [(paths[p][0], [*paths[p][1], t]) for p, t in zip(parents, tokens, strict=True)]
        logits = decoder.step(torch.tensor(parents), torch.tensor(tokens))
        for row, (source, prefix) in zip(logits, paths, strict=True):
            alone = network.model(torch.tensor([source]), decoder_input_ids=torch.tensor([prefix]))
            torch.testing.assert_close(row, alone.logits[0, -1], atol=1e-4, rtol=1e-4)


def test_the_cross_entropy_is_the_models_own_loss(folder):
    model = MLE(loaded(folder).eval(), label_smoothing=0)
    network, tokenizer = model.network, model.network.vocabulary.tokenizer
    inputs = tokenizer(SOURCES[:2], text_target=TARGETS[:2], padding=True, return_tensors="pt")
    inputs["labels"][inputs["labels"] == tokenizer.pad_token_id] = -100
    batch = mock.Mock(
        ids=[0, 1],
        source=Sequences.pad(network.vocabulary.encode_sources(SOURCES[:2], 99)),
        target=Sequences.pad(network.vocabulary.encode(TARGETS[:2])),
    )
    with mock.patch.object(model, "log"):
        torch.testing.assert_close(model.training_step(batch, 0), network.model(**inputs).loss)


@pytest.mark.parametrize(
    "rules",
    [
        {"beam_size": 1},
        {"beam_size": 3, "length_penalty": 2.0, "min_length": 3, "no_repeat_ngram": 2},
    ],
)
def test_after_both_stages_plain_transformers_gives_the_same_outputs(folder, rules, stepcredit):
    seed_everything(0)
    search = Search(max_length=8, max_length_ratio=None, **rules)
    fit(MLE(Pretrained(folder, prompt="a "), optimizer=Optimizer(5e-3, 1, "none")), 80)
    shutil.rmtree(folder)
    correction = Correction(Prior(embeddings=FastText(dimensions=8)))
    model = APG(init_from="model.ckpt", rollouts=Rollouts(2), correction=correction, search=search)
    with mock.patch.object(transformers.GenerationMixin, "generate", side_effect=AssertionError):
        ours = fit(model, 2, Translation).generate(SOURCES)
    assert any(ours)
    assert GenerationModule.load("model.ckpt").generate(SOURCES) == ours

    prompt = json.loads(stepcredit("export", "--checkpoint=model.ckpt", "--output=out").out)[
        "prompt"
    ]
    tokenizer = transformers.AutoTokenizer.from_pretrained("out")
    plain = transformers.AutoModelForSeq2SeqLM.from_pretrained("out")
    inputs = tokenizer([prompt + text for text in SOURCES], padding=True, return_tensors="pt")
    assert tokenizer.batch_decode(plain.generate(**inputs), skip_special_tokens=True) == ours
    assert (
        "already holds"
        in stepcredit("export", "--checkpoint=model.ckpt", "--output=out", status=2).err
    )


def test_apg_teaches_a_pretrained_model():
    seed_everything(0)
    network, search = Pretrained(tiny_models.t5(Path("t5"))), Search(1, max_length=6)
    before = fit(MLE(network, optimizer=Optimizer(1e-2, 1, "none"), search=search), 25).generate(
        SOURCES
    )
    model = APG(init_from="model.ckpt", optimizer=Optimizer(5e-3, 1, "none"), search=search)
    after = fit(model, 160).generate(SOURCES)
    right = [sum(map(str.__eq__, outputs, TARGETS)) for outputs in (before, after)]
    assert right[1] >= right[0] + 3, right


def test_a_restored_model_trains_and_shares_the_same_parameters(folder):
    def parameters(model):
        return {name: p.requires_grad for name, p in model.named_parameters()}

    trained = parameters(fit(MLE(Pretrained(folder)), 1))
    assert parameters(GenerationModule.load("model.ckpt")) == trained


def test_dropout_is_on_during_fit():
    network, modes = loaded(tiny_models.t5(Path("t5"))), []
    network.encode(Sequences.pad([[4]]))  # the first call tries the model out, without dropout
    network.model.encoder.dropout.register_forward_hook(
        lambda layer, *_: modes.append(layer.training)
    )
    fit(MLE(network), 1)
    assert set(modes) == {True}


@torch.no_grad()
def test_bart_begins_every_sample_as_its_tokenizer_does_and_keeps_within_its_positions():
    network = loaded(tiny_models.bart(Path("bart"))).eval()
    encoded = network.encode(Sequences.pad(network.vocabulary.encode_sources(SOURCES, 99)))
    assert set(Rollouts().sample(network, encoded, torch.full((8,), 3)).tokens[:, 0].tolist()) == {
        0
    }
    (row,) = network.vocabulary.tokenize([mock.Mock(source="dog " * 99, references=[])], 400)
    assert (len(row.source), row.source[-1]) == (40, 2)
    with pytest.raises(InputError, match="at most 40 tokens"):
        network.score(encoded, torch.zeros(8, 41, dtype=torch.long))


def test_a_multilingual_model_needs_its_own_language_codes():
    folder = tiny_models.mbart(Path("mbart"))
    with pytest.raises(InputError, match=r"Set model\.network\.tokenizer\.tgt_lang"):
        loaded(folder, tokenizer={"src_lang": "en_XX"})
    with pytest.raises(InputError, match="de"):
        loaded(folder, tokenizer={"src_lang": "en_XX", "tgt_lang": "de"})
    vocabulary = loaded(folder, tokenizer={"src_lang": "en_XX", "tgt_lang": "de_DE"}).vocabulary
    (cut,) = vocabulary.encode_sources(["the red dog runs"], max_length=4)
    assert [vocabulary.pieces()[token] for token in (*cut, vocabulary.start)] == [
        "▁the",
        "▁red",
        "</s>",
        "en_XX",
        "de_DE",
    ]


def test_a_checkpoint_cannot_choose_code_to_run():
    vocabulary = loaded(tiny_models.t5(Path("t5"))).vocabulary
    contents = json.loads(vocabulary.model)
    contents["config"] |= {"attn_implementation": "some/kernel", "auto_map": {"AutoModel": "x.Y"}}
    config = PretrainedVocabulary(json.dumps(contents).encode()).config
    assert config._attn_implementation is None
    assert not hasattr(config, "auto_map")
    assert pickle.loads(pickle.dumps(vocabulary)).pieces() == vocabulary.pieces()


def test_mistakes_are_explained(stepcredit, checkpoint):
    with pytest.raises(InputError, match="as a model that generates text"):
        loaded(tiny_models.vit(Path("vit")))
    outcome = stepcredit("export", f"--checkpoint={checkpoint}", "--output=out", status=2)
    assert "not a Transformer" in outcome.err
