"""The comparison itself: each variant's scores, its gain over a baseline, and its cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from ....datamodules.common.errors import InputError, require
from .bootstrap import CONFIDENCE, gain_interval, resampled_means
from .examples import Floats, examples_of
from .runs import TRAINING_SCORE, Run, by_conditions
from .variants import Variant, variants_of


class Spread(NamedTuple):
    """A spread sums up a score over seeds."""

    mean: float
    deviation: float | None  # the sample standard deviation over seeds, if there are several


class Row(NamedTuple):
    """A row holds one variant's scores, its gain over the baseline, and its cost."""

    variant: Variant
    scores: dict[str, Spread]
    gain: float | None  # none for the baseline
    interval: tuple[float, float] | None
    steps: float | None
    minutes: float | None


@dataclass
class Table:
    """A table compares variants that were tested alike."""

    data: str
    metric: str  # the one whose gain is given
    baseline: Variant
    rows: list[Row]
    notes: list[str]

    @property
    def metrics(self) -> list[str]:
        return list(self.rows[0].scores)


def compare(
    runs: Sequence[Run],
    baselines: Sequence[str] = (),
    metric: str | None = None,
    separately: bool = False,
) -> list[Table]:
    """One table, or with `separately` one for each set of runs that can be compared.

    A table's baseline is its first variant that `baselines` names, or else its first of all.
    """
    for run in runs:
        require(
            bool(run.scores),
            f"{run.path} has no scores yet. Run: stepcredit test --config {run.folder.config}",
        )
    sets = by_conditions(runs)
    if len(sets) > 1 and not separately:
        conflict = next(filter(None, (run.conflict(sets[1][0]) for run in sets[0])))
        raise InputError(
            f"{conflict} Test them alike, or add --separately for a table of each kind."
        )
    groups = [variants_of(alike, without_data=len(sets) > 1) for alike in sets]
    chosen = [next((v for v in group if _is_named(v, baselines)), None) for group in groups]
    names = list(dict.fromkeys(variant.name for group in groups for variant in group))
    require(not baselines or any(chosen), f"The baseline must be one of {names}.")
    return [_table(g, base or g[0], metric) for g, base in zip(groups, chosen, strict=True)]


def _is_named(variant: Variant, names: Sequence[str]) -> bool:
    own = {variant.name, *(run.path.name for run in variant.runs)}
    folders = {run.path.resolve() for run in variant.runs}
    return any(name in own or Path(name).resolve() in folders for name in names)


def _table(variants: list[Variant], baseline: Variant, metric: str | None) -> Table:
    runs = [run for variant in variants for run in variant.runs]
    metric, shown = _metrics(runs, metric)
    repeats = {v.name: _resampled(v, metric) for v in variants} if len(variants) > 1 else {}
    start = fmean(run.scores[metric] for run in baseline.runs)
    rows = []
    for variant in variants:
        scores = {name: _spread([run.scores[name] for run in variant.runs]) for name in shown}
        gain = interval = None
        if variant is not baseline:
            gain = scores[metric].mean - start
            own, base = repeats[variant.name], repeats[baseline.name]
            interval = None if own is None or base is None else gain_interval(own, base)
        steps = _mean([run.fit.get("steps") for run in variant.runs])
        minutes = _mean([run.minutes for run in variant.runs])
        rows.append(Row(variant, scores, gain, interval, steps, minutes))
    notes = _notes(variants, [name for name, means in repeats.items() if means is None])
    signatures = runs[0].signatures
    for signature in dict.fromkeys(signatures.values()):
        if names := [name for name in shown if signatures.get(name) == signature]:
            notes.append(f"{', '.join(names)}: {signature}")
    return Table(runs[0].data, metric, baseline, rows, notes)


def _metrics(runs: list[Run], wanted: str | None) -> tuple[str, list[str]]:
    """Return the metric to compare by, and all that get a column."""
    first = runs[0]
    shared = [name for name in first.scores if all(name in run.scores for run in runs)]
    require(bool(shared), "These runs have no metric in common. Test them alike.")
    require(wanted is None or wanted in shared, f"The metric must be one of {shared}.")
    signed = [name for name in shared if name in (*first.signatures, TRAINING_SCORE)]
    signed = signed or [name for name in shared if any(run.scores[name] for run in runs)] or shared
    metric = wanted or (first.monitor if first.monitor in shared else signed[0])
    return metric, list(dict.fromkeys([*signed, metric]))


def _resampled(variant: Variant, metric: str) -> Floats | None:
    found = [examples for run in variant.runs if (examples := examples_of(run, metric))]
    # One example drawn again and again would pass for certainty.
    if len(found) < len(variant.runs) or any(len(examples.keys) < 2 for examples in found):
        return None
    return resampled_means(found, [run.seed for run in variant.runs])


def _spread(values: list[float]) -> Spread:
    return Spread(fmean(values), stdev(values) if len(values) > 1 else None)


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _notes(variants: list[Variant], without_interval: list[str]) -> list[str]:
    runs = [run for variant in variants for run in variant.runs]
    notes = []
    if any(len(variant.runs) > 1 for variant in variants):
        notes.append("Scores are the mean ± standard deviation over seeds.")
    if len(variants) > max(1, len(without_interval)):
        notes.append(
            f"Intervals are {CONFIDENCE:.0%}, by a paired bootstrap over test examples and "
            "Student's t over seeds. "
            "With one seed they cover the choice of examples alone."
        )
    if without_interval:
        notes.append(
            f"No interval for {', '.join(without_interval)}: it needs this metric for each of two "
            "or more test examples, and the run folders do not have that."
        )
    if len(beams := {run.test["beam_size"] for run in runs if "beam_size" in run.test}) > 1:
        notes.append(f"The beam sizes differ: {sorted(beams)}.")
    for caveat in dict.fromkeys(filter(None, map(_caveat, runs))):
        names = ", ".join(run.path.name for run in runs if _caveat(run) == caveat)
        notes.append(f"{caveat}: {names}.")
    return notes


def _caveat(run: Run) -> str | None:
    if not run.fit.get("finished", True):
        return "Training has not finished"
    checkpoint = run.test.get("checkpoint", run.folder.best.name)
    if checkpoint is None:
        return "A pretrained model without any training"
    tested = Path(checkpoint).name
    if tested != run.folder.best.name:
        return f"Tested with {tested}, not the best checkpoint"
    if run.test and run.fit.get("best_step") == 0:
        return "Training never beat its start on validation, so the starting weights were tested"
    return None
