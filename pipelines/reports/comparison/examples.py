"""A run's score taken apart into its examples, so that they can be drawn again."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....modules.metrics.scores import References, plain_texts
from .runs import TRAINING_SCORE, Run, is_reward

Floats = NDArray[np.float64]

# The language that a signature's tokenizer stands for.
_BLEU_LANGUAGES = {"zh": "zh", "ja-mecab": "ja", "ko-mecab": "ko", "char": "th"}
_ROUGE_LANGUAGES = {"rouge-score": "en", "rouge-score+scripts": None, "unicode": "und"}


class Examples(NamedTuple):
    """A test set's score is a function of the mean of these statistics of its examples."""

    keys: tuple[Hashable, ...]  # runs with equal keys faced the same examples, in this order
    statistics: Floats  # [examples, k]
    score: Callable[[Floats], float]  # of their mean [k]


def examples_of(run: Run, metric: str) -> Examples | None:
    """Take a score apart. Return None if the folder's files do not add up to it."""
    if run.outputs and is_reward(metric):
        found = _rewards([output.get(metric) for output in run.outputs])
    elif run.outputs:
        found = _sentences(run, metric)
    elif "laps" in run.test:
        found = _laps(run, metric)
    elif metric == TRAINING_SCORE:
        found = _episodes(run.episodes("train")[-run.last_episodes :])
    else:
        found = _episodes(run.episodes("test"))
    if found is None or not found.keys:
        return None
    again = found.score(found.statistics.mean(0))
    return found if math.isclose(again, run.scores[metric], rel_tol=1e-5, abs_tol=1e-4) else None


def _means(keys: Sequence[Hashable], values: Sequence[float]) -> Examples:
    return Examples(tuple(keys), np.array(values, float)[:, None], lambda mean: float(mean[0]))


def _rewards(rewards: list[Any]) -> Examples | None:
    """An output to which the reward does not apply is left out of the mean."""
    rows = np.array([(r, 1) if isinstance(r, int | float) else (0, 0) for r in rewards], float)
    if not rows[:, 1].any():
        return None
    return Examples(tuple(range(len(rows))), rows, lambda mean: float(mean[0] / (mean[1] or 1)))


def _episodes(episodes: list[dict[str, float]]) -> Examples:
    episodes = sorted(episodes, key=lambda episode: episode["emulator_seed"])
    return _means([e["emulator_seed"] for e in episodes], [e["score"] for e in episodes])


def _laps(run: Run, metric: str) -> Examples | None:
    from ....datamodules.driving.race.races import Round
    from ....modules.metrics.driving import lap_metrics

    laps = sorted((Round(**lap) for lap in run.test["laps"]), key=lambda lap: lap.track)
    values = [lap_metrics([lap]).get(metric, math.nan) for lap in laps]
    return _means([lap.track for lap in laps], values)


def _sentences(run: Run, metric: str) -> Examples | None:
    hypotheses = [output["hypothesis"] for output in run.outputs]
    references = [output["references"] for output in run.outputs]
    parts = (part.partition(":") for part in run.signatures.get(metric, "").split("|"))
    signature = {key: value for key, _, value in parts}
    keys = range(len(hypotheses))
    if "pycocoevalcap" in signature:
        from ....modules.metrics.captioning import CaptionScores

        captions = CaptionScores(
            hypotheses, references, "en" if signature["tok"] == "ptb" else "und"
        )
        if metric in ("cider", "rougeL"):
            return _means(keys, captions.of_each_image(metric))
        if metric in ("bleu1", "bleu2", "bleu3", "bleu4"):
            counts = np.array(captions.bleu_counts(int(metric[-1])), float)
            return Examples(tuple(keys), counts, _plain_bleu)
    elif "rouge-score" in signature:
        from ....modules.metrics.summarization import rouge_of_each

        language, stem = _ROUGE_LANGUAGES.get(signature["tok"]), signature["stem"] != "no"
        scores = rouge_of_each(hypotheses, references, language, stem, [metric])
        return _means(keys, scores[metric])
    elif metric in ("bleu", "chrf"):
        tokenizer = signature.get("tok", "")
        language = next((v for k, v in _BLEU_LANGUAGES.items() if tokenizer.startswith(k)), None)
        return _sacrebleu(metric, hypotheses, references, language)
    return None


def _sacrebleu(
    name: str, hypotheses: list[str], references: References, language: str | None
) -> Examples:
    from ....modules.metrics.translation import metric_and_streams

    hypotheses, references = plain_texts(hypotheses, references)
    metric, streams = metric_and_streams(name, hypotheses, references, language)
    # sacreBLEU's own significance tests use these two methods in the same way.
    scorer: Any = metric
    counts = np.array(scorer._extract_corpus_statistics(hypotheses, streams), float)

    def score(mean: Floats) -> float:
        return float(scorer._compute_score_from_stats((mean * len(counts)).tolist()).score)

    return Examples(tuple(range(len(counts))), counts, score)


def _plain_bleu(mean: Floats) -> float:
    """Compute BLEU from the two lengths, then each order's matches, then each order's n-grams."""
    matches, ngrams = mean[2:].reshape(2, -1)
    if not matches.all():
        return 0.0
    return 100 * math.exp(min(0, 1 - mean[1] / mean[0]) + np.log(matches / ngrams).mean())
