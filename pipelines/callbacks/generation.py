"""What the metric callbacks of every generation task share."""

import hashlib
import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import torch.distributed
from lightning import Callback, LightningModule, Trainer
from tqdm import tqdm

from ...datamodules.common.errors import require, require_non_negative
from ...datamodules.common.writing import write_atomically
from ...datamodules.generation import Batch, GenerationData
from ...datamodules.generation.batching.coverage import training_cuts
from ...datamodules.generation.batching.held_out import HeldOutExamples
from ...datamodules.readers.example import Example
from ...modules.generation import GenerationModule
from ...modules.generation.rewards.scoring import Scored, mean_parts
from ...modules.metrics.scores import References, Score, all_of, report_marks
from ..reports.run_folder import folder_of, is_dry_run
from .credit import log_credit
from .samples import log_table

PREFIXES = {"validation": "val", "test": "test"}
_USUAL_CUT_OUTPUTS = 5  # percent; during training, fewer go to the logger alone

log = logging.getLogger(__name__)


class _Output(NamedTuple):
    text: str
    ended: bool  # false if the length limit cut it
    reward: float | None  # None where no reward was computed, or it does not apply
    parts: dict[str, Any]


class GenerationMetrics(Callback, ABC):
    """Log corpus metrics with sample outputs, and write out what was generated.

    Args:
        samples: How many outputs to show in the logger at each evaluation.
        credit_samples: How many outputs' credit per token to show at each validation of RL.
    """

    headline: str  # the metric for the progress bar
    data: GenerationData

    def __init__(self, samples: int = 8, credit_samples: int = 2) -> None:
        require_non_negative(samples=samples, credit_samples=credit_samples)
        self.samples, self.credit_samples = samples, credit_samples
        self.evaluation_details: dict[str, Any] = {}
        self.fit_details: dict[str, Any] = {}
        self._outputs: dict[int, _Output] = {}

    @abstractmethod
    def scores(self, hypotheses: list[str], references: References) -> dict[str, Score]: ...

    def prepare(self, references: References) -> None:
        """Fail now, not after an epoch, if these references cannot be scored."""

    def show(self, trainer: Trainer, split: str, pairs: list[tuple[Example, str]]) -> None:
        """Log anything further about the outputs that the table shows."""

    def write_predictions(self, trainer: Trainer, hypotheses: dict[int, str]) -> None:
        path = folder_of(trainer).predictions
        write_atomically(path, "".join(f"{text}\n" for text in hypotheses.values()))
        log.info(f"Wrote {len(hypotheses):,} lines to {path}")

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self.data = cast(GenerationModule, pl_module).data
        if stage == "predict":
            return
        split = "test" if stage == "test" else "validation"
        references = [example.references for example in self.data.held_out(split)]
        if not self.data.needs_references:
            return
        require(any(references), f"The {split} split has no references. Use `predict` for it.")
        if lacking := references.count([]):
            log.warning(f"{lacking:,} {split} example(s) have no reference, and will score 0.")
        self.prepare(references)
        report_marks(all_of(references))

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data = self.data
        self.fit_details = training_cuts(
            data.training_pairs, data.vocabulary, data.sources("train")
        )
        if trainer.is_global_zero and any(self.fit_details.values()):
            log.info(
                "Length limits cut {cut_sources:.3g}% of the training sources and "
                "{cut_targets:.3g}% of the targets.".format(**self.fit_details)
            )

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any
    ) -> None:
        if samples := getattr(pl_module, "latest_samples", None):
            shown = samples[: self.samples]
            rows = [{"prompt": s.source, "output": s.text} | _rewards(s) for s in shown]
            if trainer.is_global_zero and not is_dry_run(trainer):
                _log_rows(trainer, "train/samples", rows)
            samples.clear()

    def on_validation_batch_start(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        batch: Batch,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if batch_idx == 0:  # by now, `AverageWeights` has put in the weights that are validated
            log_credit(trainer, self.credit_samples)

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        *_: Any,
        **__: Any,
    ) -> None:
        defaults: dict[str, Any] = {"ended": True, "rewards": None, "parts": {}}
        others = (outputs.get(name, [value] * len(batch.ids)) for name, value in defaults.items())
        rows = map(_Output, outputs["hypotheses"], *others)
        self._outputs.update(zip(batch.ids, rows, strict=True))

    on_test_batch_end = on_predict_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._evaluate(trainer, cast(GenerationModule, pl_module), "validation")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._evaluate(trainer, cast(GenerationModule, pl_module), "test")

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        outputs = self._gather()
        if trainer.is_global_zero:
            _report_cuts(_cuts(outputs, trainer.predict_dataloaders), "test")
            self.write_predictions(trainer, {i: output.text for i, output in outputs.items()})

    def _gather(self) -> dict[int, _Output]:
        """Every rank's outputs in the corpus's order. Keyed by id, padding's repeats drop out."""
        own, self._outputs = self._outputs, {}
        parts = [own]
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            parts *= torch.distributed.get_world_size()
            torch.distributed.all_gather_object(parts, own)
        return dict(sorted(item for part in parts for item in part.items()))

    def _evaluate(self, trainer: Trainer, module: GenerationModule, split: str) -> None:
        outputs = self._gather()
        hypotheses = [output.text for output in outputs.values()]
        examples = [self.data.held_out(split)[index] for index in outputs]
        scores = self.scores(hypotheses, [example.references for example in examples])
        cuts = _cuts(
            outputs, trainer.test_dataloaders if split == "test" else trainer.val_dataloaders
        )
        scores |= {name: Score(share, signature="") for name, share in cuts.items()}
        parts = mean_parts([output.parts for output in outputs.values()])
        scores |= {f"reward/{name}": Score(mean, signature="") for name, mean in parts.items()}
        for name, score in scores.items():
            key, on_bar = f"{PREFIXES[split]}/{name}", name == self.headline
            # Every rank has the same value; the maximum keeps it exact.
            module.log(key, score.value, on_bar, sync_dist=True, reduce_fx="max")
        search = module.rules
        self.evaluation_details = {
            "signatures": {name: s.signature for name, s in scores.items() if s.signature},
            "beam_size": search.beam_size if split == "test" else search.validation_beam_size,
            "examples": len(examples),
            "examples_sha256": hashlib.sha256(json.dumps(examples).encode()).hexdigest(),
        }
        if not trainer.is_global_zero or is_dry_run(trainer):
            return

        unusual = cuts["cut_outputs"] > _USUAL_CUT_OUTPUTS and not trainer.sanity_checking
        if trainer.state.fn != "fit" or unusual:
            _report_cuts(cuts, split)
        pairs = list(zip(examples, outputs.values(), strict=True))
        shown, heading = pairs[: self.samples], f"source ({self.data.description})"
        rows = [
            {heading: e.source, "references": " / ".join(e.references), "output": o.text}
            | _rewards(o)
            for e, o in shown
        ]
        _log_rows(trainer, f"{PREFIXES[split]}/samples", rows)
        self.show(trainer, split, [(example, output.text) for example, output in shown])
        if trainer.state.fn != "fit":
            records = (e._asdict() | {"hypothesis": o.text} | _rewards(o) for e, o in pairs)
            write_atomically(folder_of(trainer).outputs(split), json_lines(records))


def json_lines(records: Iterable[dict[str, Any]]) -> str:
    return "".join(json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in records)


def _rewards(output: _Output | Scored) -> dict[str, Any]:
    if output.reward is None and not output.parts:
        return {}
    return {"reward": output.reward} | {f"reward/{k}": v for k, v in output.parts.items()}


def _log_rows(trainer: Trainer, key: str, rows: list[dict[str, Any]]) -> None:
    def text(cell: Any) -> str:
        return f"{cell:.4g}" if isinstance(cell, float) else "" if cell is None else str(cell)

    columns = list(dict.fromkeys(name for row in rows for name in row))
    if rows:
        log_table(trainer, key, columns, [[text(row.get(c)) for c in columns] for row in rows])


def _cuts(outputs: dict[int, _Output], loader: Any) -> dict[str, float]:
    """The percentages of these examples whose output, source or target a length limit cut."""
    cut = {"cut_outputs": [index for index, output in outputs.items() if not output.ended]}
    if isinstance(examples := getattr(loader, "dataset", None), HeldOutExamples):
        cut |= {"cut_sources": examples.cut_sources, "cut_targets": examples.cut_targets}
    return {name: 100 * len(outputs.keys() & rows) / len(outputs) for name, rows in cut.items()}


def _report_cuts(cuts: dict[str, float], split: str) -> None:
    shares = [
        f"{n:.3g}% of the {split} {name.removeprefix('cut_')}" for name, n in cuts.items() if n
    ]
    if shares:
        mend = " Longer outputs need a higher model.search.max_length or max_length_ratio."
        mend *= cuts["cut_outputs"] > 0
        with tqdm.external_write_mode():  # or it would land in the progress bar
            log.warning(f"Length limits cut {' and '.join(shares)}.{mend}")
