from argparse import Namespace
from pathlib import Path

import pytest

import tiny_language_models
from support import CHECKOUT


@pytest.fixture
def race(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "scripts")
    from benchmarks import time_to_reward

    return time_to_reward


def curve(*rewards):
    return [{"minutes": 2.0 * (i + 1), "reward": reward} for i, reward in enumerate(rewards)]


def test_the_goal_is_reached_by_the_mean_of_the_seeds(race):
    seeds = [curve(0.9, 0.5, 0.9), curve(0.0, 0.5, 0.3)]
    assert [race.minutes_to(goal, seeds) for goal in (0.4, 0.5, 0.55, 0.7)] == [2, 4, 6, None]


def test_each_question_has_one_answer_and_other_words_cost_reward(race):
    from benchmarks.reading_task import questions, word_f1

    for row in questions(50, seed=0):
        report, question = row["prompt"][0]["content"].split("\n\n")
        assert report.replace(".", "").split().count(row["answer"]) == 1
        assert row["answer"] not in question.replace("?", "").split()
    outputs = "The Baker.", "baker or judge", "judge", ""
    assert [word_f1(output, "baker") for output in outputs] == [1, 0.5, 0, 0]


def test_every_side_trains_once_and_is_drawn(race, monkeypatch):
    pytest.importorskip("trl")
    trained = []

    def in_this_process(train, options, side, *arguments):
        trained.append(side)
        return train(options, side, *arguments)

    monkeypatch.setattr(race, "in_new_process", in_this_process)
    options = Namespace(
        model=tiny_language_models.decoder_only("model", max_position_embeddings=512),
        **dict.fromkeys(("minutes", "own_minutes"), 1e-9),
        **dict.fromkeys(("checks", "validation_prompts"), 2),
        **dict.fromkeys(("seeds", "threads"), 1),
        rates=[1e-3],
        output="race",
    )
    result = race.run(options)
    updates = {side: [c["updates"] for c in own] for side, [own] in result["curves"].items()}
    assert updates == {"trl": [1, 2], "grpo": [1, 2], "paired": [1, 2]}
    assert Path("race/curves.png").read_bytes().startswith(b"\x89PNG")
    assert race.run(options) == result
    assert trained == ["grpo", "paired", "trl"]
