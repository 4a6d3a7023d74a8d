"""The plain-text summary that ends `stepcredit run`."""

import json
from typing import Any

from ..datamodules.files.text import read_lines
from .run_folder import RunFolder

_EXAMPLES = 4


def format_report(folders: dict[str, RunFolder]) -> str:
    """Each stage's test scores, then examples on which the stages disagree."""
    results = {name: folder.read_results() for name, folder in folders.items()}
    first = next(iter(results.values()))
    signatures = first["test"].get("signatures", {})
    metrics = list(signatures or first["test"]["metrics"])

    # An agent's paper reports the score of its last training episodes.
    ends = {name: (result["fit"]["history"] or [{}])[-1] for name, result in results.items()}
    in_training = ["score"] if all("score" in end for end in ends.values()) else []

    rows = [["stage", *metrics, *(f"training {m}" for m in in_training), "steps", "minutes"]]
    for name, result in results.items():
        scores = [f"{result['test']['metrics'].get(m, float('nan')):.2f}" for m in metrics]
        scores += [f"{ends[name][metric]:.2f}" for metric in in_training]
        fit = result["fit"]
        rows.append([name, *scores, f"{fit['steps']:,}", f"{fit['wall_time_s'] / 60:.1f}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.rjust, row, widths)) for row in rows]

    data = dict.fromkeys(str(result["test"]["data"]) for result in results.values())
    lines = [f"Test scores on {', '.join(data)}", "", *table, ""]
    lines += [f"{metric}: {signature}" for metric, signature in signatures.items()]
    return "\n".join(lines + _examples(folders)) + "\n"


def _examples(folders: dict[str, RunFolder]) -> list[str]:
    paths = [folder.outputs("test") for folder in folders.values()]
    if not all(path.exists() for path in paths):
        return []
    outputs = [[json.loads(line) for line in read_lines(path)] for path in paths]
    rows: list[tuple[Any, ...]] = [
        row for row in zip(*outputs, strict=False) if len({r["source"] for r in row}) == 1
    ]
    # The first that differ, for better or worse: none is picked by its score.
    rows.sort(key=lambda row: len({record["hypothesis"] for record in row}) == 1)
    width = max(len(label) for label in ("reference", *folders))
    lines = []
    for row in rows[:_EXAMPLES]:
        texts = [("source", row[0]["source"]), ("reference", "".join(row[0]["references"][:1]))]
        texts += zip(folders, (record["hypothesis"] for record in row), strict=True)
        lines += ["", *(f"{label:>{width}}  {' '.join(text.split())}" for label, text in texts)]
    return lines
