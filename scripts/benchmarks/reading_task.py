"""A task with a checkable reward: answer a question about a short synthetic report."""

import random
import re
from collections import Counter
from typing import Any

from stepcredit.datamodules.generation.synthetic_prompts import WORDS

_SENTENCES = 8
_QUESTIONS = {
    "person": "Who {deed} a {thing}?",
    "thing": "What was {deed} in {place}?",
    "place": "Where was the {thing} {deed}?",
}


def questions(count: int, seed: int) -> list[dict[str, Any]]:
    """No word occurs in two sentences of a report, so each question has one answer."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        columns = [draw.sample(words.split(), _SENTENCES) for words in WORDS.values()]
        facts = [dict(zip(WORDS, words, strict=True)) for words in zip(*columns, strict=True)]
        report = " ".join("The {person} {deed} a {thing} in {place}.".format(**f) for f in facts)
        fact, asked = draw.choice(facts), draw.choice(list(_QUESTIONS))
        text = f"{report}\n\n{_QUESTIONS[asked].format(**fact)} Answer with one word."
        rows.append({"prompt": [{"role": "user", "content": text}], "answer": fact[asked]})
    return rows


def word_f1(output: str, answer: str) -> float:
    """SQuAD's score: the F1 of the two bags of words, without case, punctuation and articles."""
    given, wanted = (
        Counter(re.findall(r"\b(?!(?:a|an|the)\b)\w+", text.lower())) for text in (output, answer)
    )
    return 2 * (given & wanted).total() / (given.total() + wanted.total())


def answer_reward(completions: list[Any], answer: list[str], **_: Any) -> list[float]:
    return [word_f1(chat[0]["content"], own) for chat, own in zip(completions, answer, strict=True)]
