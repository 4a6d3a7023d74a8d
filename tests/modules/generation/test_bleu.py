from itertools import pairwise

import pytest
import sacrebleu
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stepcredit.datamodules import InputError
from stepcredit.datamodules.readers.aligned import read_segments
from stepcredit.modules.generation import Outputs, Reward, SentenceBLEU
from stepcredit.modules.generation.rewards.scoring import score_groups
from support import Letters, batch_of, real_data

# Few enough to overlap, and chosen to trip the tokenizers' rules.
FRAGMENTS = [
    *["the ", "cat ", "a", "A", " ", " ", "1", "2", ".", ",", "-", "'", "(", "ß"],
    *["猫", "的", "。", "，", "“", "…", "&amp;", "&", "quot;", "<skipped>", "\n", "\t", "\u00a0"],
]
# `st.text` would also draw the source's constants, such as `<UNK>`, which earns no reward.
pieces = st.lists(st.sampled_from(FRAGMENTS), max_size=25) | st.lists(st.characters(), max_size=12)
texts = pieces.map("".join)
REWARDS = {"13a": SentenceBLEU("en"), "zh": SentenceBLEU("zh")}


def expected(hypotheses, references, tokenize):
    return [sacrebleu.sentence_bleu(h, references, tokenize=tokenize).score for h in hypotheses]


@pytest.mark.parametrize("tokenize", REWARDS)
@settings(max_examples=500, deadline=None, derandomize=True)
@given(st.lists(texts, max_size=4), st.lists(texts, min_size=1, max_size=3), texts)
@example([".5 猫 2."], [". 5 猫 2 ."], "")
@example(["a-\nb"], ["ab"], "")
def test_equals_sacrebleu(tokenize, hypotheses, references, suffix):
    hypotheses = [*hypotheses, references[0] + suffix, suffix + references[-1][2:]]
    scores = [100 * score for score in REWARDS[tokenize](Outputs(hypotheses, references))]
    assert scores == pytest.approx(expected(hypotheses, references, tokenize), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "tokenize"),
    [("newstest2017-enzh-ref.zh.sgm", "zh"), ("newstest2014-deen-ref.de.sgm", "13a")],
)
def test_equals_sacrebleu_on_news(name, tokenize):
    lines = read_segments(real_data(f"wmt/{name}"))[:500]
    for first, second in pairwise(lines):
        hypotheses = [first[: len(first) // 2] + second[-20:], second]
        scores = [100 * score for score in REWARDS[tokenize](Outputs(hypotheses, [first]))]
        assert scores == pytest.approx(expected(hypotheses, [first], tokenize), abs=1e-6)


@pytest.mark.parametrize("language", ["zh", "zh-CN", "ZH_tw", "zho"])
def test_the_language_picks_the_tokenizer(language):
    pair = ["我们今天去公园散步"], ["我们明天去公园散步"]
    assert SentenceBLEU(language)(Outputs(*pair))[0] > 0.6
    assert SentenceBLEU("en")(Outputs(*pair)) == [0]


def test_a_bare_string_is_not_read_as_one_reference_per_letter():
    with pytest.raises(InputError, match="list"):
        Outputs(["a cat"], "a cat")


@pytest.mark.parametrize("result", [[1.0], [1.0, float("nan")], 1.0])
def test_a_faulty_reward_is_named(result):
    class Faulty(Reward):
        def __call__(self, outputs):
            assert outputs == Outputs(["a", "b"], ["c"], "a b", [False, False], {}, [[4], [5]])
            return result

    batch = batch_of(references=[["c"]])
    with pytest.raises(InputError, match="Faulty must give one finite number for each of 2"):
        list(score_groups(Faulty(), [[[4], [5]]], batch, Letters(6)))
