"""Each token's credit: the numbers, the page, and the logs of a run."""

import random
import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import tiny_language_models
from photographs import write_colours
from stepcredit.datamodules.generation import Corpus, Prompts, Summarization
from stepcredit.datamodules.generation.vocabularies.subwords import SubwordVocabulary
from stepcredit.modules.generation import (
    MLE,
    GenerationModule,
    PointerGenerator,
    Rollouts,
    Search,
    token_credit,
)
from stepcredit.modules.generation.credit import Alternative, CreditedOutput, Token, spell
from stepcredit.pipelines.callbacks.samples import html_table
from stepcredit.pipelines.reports.credit import credit_page, credit_table, spans_of

pytestmark = pytest.mark.usefixtures("one_thread")

HOSTILE = "</div><script>alert(1)</script> *a* [b](c) {{ 7 * 7 }} &amp;"


def capitals(completions):
    return [sum(map(str.isupper, text)) for text in completions]


@pytest.fixture
def model():
    module = GenerationModule.load(tiny_language_models.decoder_only("model", chat=False))
    module.search = Search(max_length=12)
    return module


def prompts():
    return Prompts(validation=[{"prompt": "the dog"}, {"prompt": "a\n  cat"}])


def test_credit_goes_to_the_token_that_earned_it(model):
    def starts_with_a_capital(completions):
        return [float(text[:1].isupper()) for text in completions]

    rollouts = Rollouts(count=20, top_n=None)
    for output in token_credit(model, prompts(), starts_with_a_capital, rollouts=rollouts):
        first, *later = output.tokens
        assert "".join(token.text for token in output.tokens) == output.text
        assert 0 < first.before < 1
        assert first.after == output.reward == output.text[0].isupper()
        assert [token.credit for token in later] == [0] * len(later)
        assert [a.reward for a in first.alternatives] == [
            (a.first + a.rest)[:1].isupper() for a in first.alternatives
        ]


@pytest.mark.parametrize("budget", [None, 60])
def test_values_are_the_means_of_the_alternatives_shown(model, budget):
    rollouts = Rollouts(count=3, budget=budget)
    for output in token_credit(model, prompts(), capitals, rollouts=rollouts):
        spans, written = spans_of(output), ""
        assert (len(spans) < len(output.tokens) / 2) == bool(budget)
        for span in spans:
            others = span.alternatives
            assert span.before == pytest.approx(sum(a.reward * a.count for a in others) / 3)
            texts = [written + a.first + a.rest for a in others]
            assert [a.reward for a in others] == capitals(texts) == sorted(capitals(texts))[::-1]
            written += span.text
        assert sum(span.credit for span in spans) == pytest.approx(output.reward - spans[0].before)


def test_the_seed_alone_decides_and_the_global_generators_are_left_alone(model):
    def noisy(completions):
        return [random.random() + np.random.rand() for _ in completions]  # noqa: NPY002

    def states():
        return torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    before, first = states(), token_credit(model, prompts(), noisy)
    assert states() == before
    torch.rand(1), random.random()
    assert token_credit(model, prompts(), noisy) == first
    assert token_credit(model, prompts(), noisy, seed=2)[0].text != first[0].text


def test_a_reward_that_does_not_apply_is_shown_as_none(model):
    outputs = token_credit(model, prompts(), lambda completions: [None] * len(completions))
    assert {outputs[0].reward, outputs[0].tokens[0].alternatives[0].reward} == {None}
    assert "No token has any credit" in credit_page(outputs, "")


def test_copied_words_are_spelt_and_an_example_without_a_reference_is_passed_over():
    Path("rows.csv").write_text("text,summary\nthe cat,\nthe yak the gnu,the yak\nthe emu,the\n")
    corpus = Corpus("text", "summary", table="rows.csv")
    data = Summarization(train=corpus, validation=corpus)
    torch.manual_seed(0)
    model = MLE(PointerGenerator(), search=Search(max_length=12, min_length=8))
    model.network.bind(data.vocabulary)
    outputs = token_credit(model, data)
    assert [output.example for output in outputs] == [1, 2]
    assert " emu" in [token.text for token in outputs[1].tokens]


def test_bytes_are_spelt_once_their_character_is_whole():
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    text = "好é\n\t x"
    pieces = spell(tokenizer.encode(text).ids, text, tokenizer.decode_batch)
    assert list(pieces) == ["", "", "好", "", "é", "\n", "\t", " ", "x"]

    subwords = SubwordVocabulary.train(["the dog"] * 9, 300, 1.0)
    pieces = spell(subwords.encode(["the dog好"])[0], "the dog好", subwords.decode)
    assert list(pieces) == ["the", " dog", "", "", "好", ""]


def written(*texts):
    other = [Alternative(HOSTILE, HOSTILE, 0.5, 1)]
    tokens = [Token(0, text, place, place + 1, other) for place, text in enumerate(texts)]
    return CreditedOutput(0, HOSTILE, [HOSTILE], "".join(texts), True, 1.0, tokens)


def test_the_bytes_of_a_character_are_shown_as_one_with_all_their_credit():
    spans = spans_of(written("a", "", "", "好", ""))
    expected = [("a", 1, False), ("好", 3, False), ("", 1, True)]
    assert [(span.text, span.credit, span.ends) for span in spans] == expected


def test_users_text_stays_text_and_keeps_its_white_space():
    output = written("if x:", "\n\n", "\t", HOSTILE, "\n  ", "好\n", "\x1b", "")
    page = credit_page([output], HOSTILE)
    table = markdown_to_safe_html(html_table(*credit_table(output)))
    for html in (page, table):
        assert HOSTILE in unescape(html)
        assert not re.search("<script|<em|<a ", html)
    shown = page.partition('<div class="output')[2].partition("</div>\n</article>")[0]
    shown = re.sub('<div class="details".*?</div>|^.*?>|<.*?>', "", shown, flags=re.DOTALL)
    assert unescape(shown) == output.text.replace("\x1b", "<U+001B>") + "end"


def test_the_command_takes_the_config_of_the_checkpoints_run(stepcredit, checkpoint):
    command = "credit", f"--checkpoint={checkpoint}", "--output=page.html", "--examples=9"
    stepcredit(*command)
    page = Path("page.html").read_text(encoding="utf-8")
    assert (page.count("<article>"), "SentenceBLEU" in page) == (9, True)
    assert [path.name for path in Path().iterdir()] == ["page.html"]
    assert "--overwrite" in stepcredit(*command, status=2).err
    for mistake, answer in [("--exmples=2", "--examples"), ("-c=driving/cartpole", "Only text")]:
        assert answer in stepcredit(*command, "--overwrite", mistake, status=2).err


def test_the_command_shows_an_untouched_captioner_with_its_photographs(stepcredit):
    Path("mine.py").write_text("def long(completions):\n    return list(map(len, completions))\n")
    stepcredit(
        "credit",
        f"--checkpoint={tiny_language_models.llava('llava')}",
        "--config=captioning/apdc",
        "--output=page.html",
        f"--data.validation={{annotations: {write_colours(copies=1)}}}",
        "--model.reward=mine.long",
        "--model.rollouts.count=2",
        "--model.search.max_length=4",
    )
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count("data:image/jpeg") == page.count("<article>") == 4
    assert "The reward is long, and a value is the mean of 2 rollouts" in page


def test_training_logs_credit_at_each_validation_and_learns_the_same(stepcredit, tiny_apdc):
    fit = "fit", *tiny_apdc, "--trainer.val_check_interval=2"
    stepcredit(*fit)
    events = EventAccumulator("rl/logs", {"tensors": 0}).Reload()
    logged = events.Tensors("val/credit/2/text_summary")
    assert [event.step for event in logged] == [0, 2, 3]
    assert "→" in logged[0].tensor_proto.string_val[0].decode()

    Path("off.yaml").write_text(
        "trainer:\n  callbacks:\n"
        "    - {class_path: TranslationMetrics, init_args: {credit_samples: 0}}\n"
        "    - {class_path: AverageWeights, init_args: {decay: 0.98}}\n"
    )
    stepcredit(*fit, "-c=off.yaml", "--trainer.default_root_dir=off")
    assert "credit" not in str(EventAccumulator("off/logs").Reload().Tags())
    on, off = (torch.load(f"{run}/checkpoints/last.ckpt")["state_dict"] for run in ("rl", "off"))
    assert all(torch.equal(weights, off[name]) for name, weights in on.items())
