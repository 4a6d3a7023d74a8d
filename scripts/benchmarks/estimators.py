"""How much each estimator of the policy gradient learns in a given time.

All of them are unbiased, so the efficiency is 1 / (mean squared norm of one source's gradient x
seconds for one source, rewards included).
"""

import random
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from lightning import Callback, seed_everything

from stepcredit.datamodules.generation import Batch, GenerationData
from stepcredit.modules.generation import (
    APG,
    BatchReward,
    Optimizer,
    Outputs,
    Paired,
    PolicyGradient,
    Reward,
    Rollouts,
    Scores,
    Search,
)
from stepcredit.modules.generation.algorithms.policy_gradient import default_reward
from stepcredit.modules.generation.rewards.combined import as_reward

from .machine import now
from .whole_step import quiet_trainer
from .workload import data_of

_FROZEN = Optimizer(1e-30, warmup_steps=0, decay="none")


class _RandomSigns(BatchReward):
    """With a random sign for each source, a batch's squared norm is that of its sources, summed."""

    def __init__(self, reward: Reward) -> None:
        self._reward, self._random = reward, random.Random(0)

    def setup(self, data: GenerationData) -> None:
        self._reward.setup(data)

    def score_batch(self, batch: Sequence[Outputs]) -> Scores:
        signs = [self._random.choice((-1, 1)) for _ in batch]
        each = (
            sign for sign, outputs in zip(signs, batch, strict=True) for _ in outputs.hypotheses
        )
        values = self._reward.score_batch(batch).values
        return Scores([v and v * sign for v, sign in zip(values, each, strict=True)], {})


class _Meter(Callback):
    def __init__(self) -> None:
        self.steps: list[tuple[float, ...]] = []

    def on_train_batch_start(self, trainer: Any, model: Any, batch: Batch, index: int) -> None:
        self._sources, self._started = len(batch.ids), now()

    def on_after_backward(self, trainer: Any, model: Any) -> None:
        seconds = now() - self._started
        squares = sum(p.grad.square().sum() for p in model.parameters() if p.grad is not None)
        norm = float(squares * model.loss_tokens**2)
        outputs = (self._sources * float(x) for x in (model.output_entropy, model.output_length))
        self.steps.append((self._sources, seconds, norm, *outputs))


def run(options: Namespace) -> dict[str, Any]:
    def rollouts(count: int) -> Rollouts:
        return Rollouts(count, options.top_n or None)

    kinds: dict[str, tuple[type[PolicyGradient], dict[str, Any]]] = {}
    for count in options.counts:
        kinds[f"apg_{count}"] = APG, {"rollouts": rollouts(count)}
        kinds[f"paired_{count}"] = Paired, {"rollouts": rollouts(count), "estimator": "paired"}
    for size in options.groups:
        settings = {"rollouts": rollouts(1), "estimator": "group", "samples": size}
        kinds[f"group_{size}"] = Paired, settings
    results = {name: _measure(name, *kind, options) for name, kind in kinds.items()}

    def best(kind: str) -> float:
        return max(each["efficiency"] for name, each in results.items() if name.startswith(kind))

    ratios = {"paper_apg": best("paired") / best("apg"), "group": best("paired") / best("group")}
    return {"estimators": results, "ratios": ratios}


def _measure(
    name: str, algorithm: type[PolicyGradient], settings: dict[str, Any], options: Namespace
) -> dict[str, float]:
    seed_everything(0, verbose=False)
    data, meter = data_of(options.checkpoint, options.config), _Meter()
    data.batch_tokens = options.batch_tokens or data.batch_tokens
    reward = as_reward(options.reward) if options.reward else default_reward(data.task_name)
    model = algorithm(
        init_from=options.checkpoint,
        reward=_RandomSigns(reward),
        optimizer=_FROZEN,
        search=Search(max_length=options.max_length),
        **settings,
    )
    quiet_trainer(1 + options.batches, meter).fit(model, data)
    sources, seconds, norms, entropy, tokens = map(sum, zip(*meter.steps[1:], strict=True))
    result = {
        "squared_norm": norms / sources,
        "seconds_per_source": seconds / sources,
        "output_entropy": entropy / sources,
        "output_tokens": tokens / sources,
        "efficiency": sources**2 / (norms * seconds),
    }
    print(name, result, file=sys.stderr)
    return result
