"""Draw the learning curves of text-game runs, and print their scores as a table.

A run's folder is named VARIANT-GAME or VARIANT-GAME-SEED, as the shipped recipes name them.
"""

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

_COLUMNS = 4
_LAST_EPISODES = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, help="to write, such as scores.png")
    parser.add_argument("runs", type=Path, nargs="+", help="run folders")
    options = parser.parse_args()

    games: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for run in options.runs:
        if (run / "train_episodes.csv").exists() and _curve(run)[0]:
            game = _fit(run)["data"]
            games[game][run.name.partition(f"-{game}")[0]].append(run)
    if not games:
        parser.error("none of these folders holds a finished episode of a text game")

    columns = min(len(games), _COLUMNS)
    rows = -(-len(games) // columns)
    figure = Figure(figsize=(12, 3.6 if rows == 1 else 2.5 * rows), dpi=80, layout="constrained")
    lines: dict[str, Any] = {}
    print("game\tvariant\tscore\tdeviation\tbest\truns\tsteps\tminutes")
    for place, (game, variants) in enumerate(games.items(), start=1):
        axes = figure.add_subplot(rows, columns, place, xlabel="steps")
        axes.set_title(game, parse_math=False)
        for variant, runs in variants.items():
            curves = [_curve(run) for run in runs]
            steps = np.linspace(0, min(x[-1] for x, _ in curves), 200)
            scores = np.array([np.interp(steps, x, y) for x, y in curves])
            colour = lines[variant].get_color() if variant in lines else f"C{len(lines)}"
            (lines[variant],) = axes.plot(steps, scores.mean(axis=0), color=colour)
            axes.fill_between(steps, scores.min(0), scores.max(0), color=colour, alpha=0.1, lw=0)
            print(game, variant, _summary(runs), sep="\t")
    figure.supylabel(f"mean score of the last {_LAST_EPISODES} episodes", fontsize="medium")
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines))
    figure.savefig(options.picture)


def _fit(run: Path) -> Any:
    return json.loads((run / "results.json").read_bytes())["fit"]


def _curve(run: Path) -> tuple[list[int], list[float]]:
    with (run / "train_episodes.csv").open(encoding="utf-8") as table:
        episodes = list(csv.DictReader(table))
    scores = np.array([float(episode["score"]) for episode in episodes])
    means = [scores[max(0, n - _LAST_EPISODES) : n].mean() for n in range(1, len(scores) + 1)]
    return [int(episode["step"]) for episode in episodes], means


def _summary(runs: list[Path]) -> str:
    ends = [_fit(run)["history"][-1] for run in runs]
    scores = [end["score"] for end in ends]
    deviation = np.std(scores, ddof=1) if len(runs) > 1 else float("nan")
    best = max(end["best_score"] for end in ends)
    steps, seconds = (np.mean([end[key] for end in ends]) for key in ("step", "wall_time_s"))
    cells = f"{np.mean(scores):.2f} {deviation:.2f} {best:.0f} {len(runs)} {steps:.0f}".split()
    return "\t".join([*cells, f"{seconds / 60:.1f}"])


if __name__ == "__main__":
    main()
