"""How soon we reach the validation reward with which TRL's GRPO ends.

Our own GRPO has the same gradient as TRL's, so its lead is the engine's. What `Paired` adds to that
is the estimator's.
"""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from stepcredit.datamodules.common.cache import digest_of
from stepcredit.datamodules.common.errors import require_positive
from stepcredit.datamodules.common.writing import write_atomically

from .learning_curves import Curve, our_curve, trl_curve
from .machine import in_new_process

_LABELS = {"trl": "TRL, GRPO", "grpo": "stepcredit, GRPO", "paired": "stepcredit, Paired"}
_DECIDING = ("model", "checks", "validation_prompts", "threads")


def run(options: Namespace) -> dict[str, Any]:
    counts = ("minutes", "own_minutes", "checks", "validation_prompts", "seeds", "threads")
    require_positive(**{name: getattr(options, name) for name in counts})
    rates = {side: _best_rate(options, side) for side in ("grpo", "paired")}
    rates["trl"] = rates["grpo"]  # the same gradient, and about as many updates
    curves = {
        side: [_curve(options, side, rates[side], seed + 1) for seed in range(options.seeds)]
        for side in _LABELS
    }
    goal = float(_column(curves["trl"], "reward")[:, -1].mean())
    minutes = {side: minutes_to(goal, of_seeds) for side, of_seeds in curves.items()}
    whole = float(_column(curves["trl"], "minutes")[:, -1].mean())
    ratios = {side: (own := minutes[side]) and whole / own for side in ("grpo", "paired")}
    _draw(curves, goal, Path(options.output, "curves.png"))
    return {"rates": rates, "curves": curves, "goal": goal, "minutes": minutes, "ratios": ratios}


def minutes_to(goal: float, curves: list[Curve]) -> float | None:
    """The time of the first check at which the seeds' mean reward has reached the goal."""
    minutes, rewards = (_column(curves, key).mean(0) for key in ("minutes", "reward"))
    return next(map(float, minutes[rewards >= goal]), None)


def _best_rate(options: Namespace, side: str) -> float:
    def score(rate: float) -> float:
        return float(_column([_curve(options, side, rate, seed=1)], "reward").mean())

    return float(max(options.rates, key=score))


def _curve(options: Namespace, side: str, rate: float, seed: int) -> Curve:
    """A finished run is kept in the output folder, since all of them together take hours."""
    minutes = options.minutes if side == "trl" else options.own_minutes
    settings = digest_of([minutes, *(getattr(options, name) for name in _DECIDING)])
    path = Path(options.output, f"{side}-{rate}-{seed}-{settings[:8]}.json")
    if not path.exists():
        print(f"Training {_LABELS[side]} at {rate} with seed {seed}", file=sys.stderr)
        train = trl_curve if side == "trl" else our_curve
        write_atomically(path, json.dumps(in_new_process(train, options, side, rate, seed)))
    curve: Curve = json.loads(path.read_text(encoding="utf-8"))
    return curve


def _column(curves: list[Curve], key: str) -> Any:
    """[seeds, checks]"""
    return np.array([[check[key] for check in curve] for curve in curves])


def _draw(curves: dict[str, list[Curve]], goal: float, path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for side, of_seeds in curves.items():
        minutes, rewards = _column(of_seeds, "minutes").mean(0), _column(of_seeds, "reward")
        axes.plot(minutes, rewards.mean(0), marker=".", label=_LABELS[side])
        axes.fill_between(minutes, rewards.min(0), rewards.max(0), alpha=0.2)
    axes.axhline(goal, color="grey", linestyle=":")
    axes.set(xlabel="Minutes of training", ylabel="Validation reward", xlim=(0, None))
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=120)
